package settings_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/settings"
)

func TestAnUnescapedPasswordIsRefusedWithoutBeingShown(t *testing.T) {
	for _, password := range []string{"p@SECRET", "12/SECRET", "x/SECRET", "12?SECRET", "%zzSECRET"} {
		_, err := settings.Database{DatabaseURL: "postgres://user:" + password + "@127.0.0.1/shop"}.Pool(t.Context(), 1)
		require.ErrorContains(t, err, "percent-encoding", password)
		assert.NotContains(t, err.Error(), "SECRET")
	}
}
