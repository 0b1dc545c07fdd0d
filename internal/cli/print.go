package cli

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/internal/inspect"
)

// print writes a result: as JSON with --json, and otherwise through text.
func (a *app) print(cmd *cobra.Command, result any, text func(*printer)) error {
	if !a.json {
		p := &printer{tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)}
		text(p)
		return p.out.Flush()
	}
	encoded, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		return err
	}
	var out strings.Builder
	for _, r := range string(encoded) { // JSON itself escapes only some of what a terminal acts on
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), out.String())
	return err
}

// printer writes lines and tables. Everything passes through plain, so an event
// can neither steer the terminal nor forge a line.
type printer struct{ out *tabwriter.Writer }

func (p *printer) line(format string, args ...any) {
	fmt.Fprintln(p.out, plain(fmt.Sprintf(format, args...)))
}

// row writes a row of a table. A line ends the table.
func (p *printer) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = plain(fmt.Sprint(cell)); texts[i] == "" {
			texts[i] = "-"
		}
	}
	fmt.Fprintln(p.out, strings.Join(texts, "\t"))
}

// heading starts a paragraph.
func (p *printer) heading(format string, args ...any) {
	p.line("")
	p.line(format, args...)
}

func (p *printer) advice(all []inspect.Advice) {
	for _, advice := range all {
		p.line("  # %s", advice.When)
		p.line("  %s", advice.Command)
	}
}

// plain spells out control characters, invisible ones and bytes that are not UTF-8.
func plain(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// shorten cuts text that would stretch a table.
func shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

func optional(n *int64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(*n, 10)
}

func age(d time.Duration) string {
	const day = 24 * time.Hour
	if d >= 2*day {
		return fmt.Sprintf("%dd", d/day)
	}
	return max(d, 0).Round(time.Second).String()
}

func timestamp(t time.Time) string { return t.Local().Format(time.RFC3339) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
