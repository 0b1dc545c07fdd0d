package inbox_test

import (
	"testing"

	"github.com/holdfast/holdfast/internal/testenv/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }
