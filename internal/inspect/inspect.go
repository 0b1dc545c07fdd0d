// Package inspect has what the holdfast tool and the console show of the inbox. It only
// reads. The JSON of its types is what --json prints, so scripts depend on it.
package inspect

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/inboxdb"
)

// Views shows the consumers of one database. It is safe for concurrent use.
//
// Keys, ids, types and details come from events. Escape them before showing them.
type Views struct{ pool *pgxpool.Pool }

// New returns the views of the pool's database.
func New(pool *pgxpool.Pool) *Views { return &Views{pool} }

// ConsumerNames returns the names of all consumers, sorted.
func (v *Views) ConsumerNames(ctx context.Context) ([]string, error) {
	return inboxdb.Names(ctx, v.pool)
}
