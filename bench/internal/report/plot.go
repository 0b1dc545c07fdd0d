package report

import (
	"cmp"
	"image/color"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/holdfast/holdfast/bench/internal/scenario"
	"github.com/holdfast/holdfast/bench/internal/trial"
)

var (
	holdfastColor = color.RGBA{R: 0x1f, G: 0x6f, B: 0xb5, A: 0xff}
	peerColor     = color.RGBA{R: 0xb0, G: 0xb6, B: 0xbc, A: 0xff}
)

// plotted is the settings in which Holdfast and the peers meet.
var plotted = []string{"uniform", "zipf", "wide"}

// Plot draws the median rates as bars, grouped by setting. The path's extension gives the format.
func Plot(results trial.Results, trials []trial.Trial, path string) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	plotter.DefaultFont = plot.DefaultFont
	p := plot.New()
	p.X.Label.Text = "Thousand records a second (median)"

	var names []string // from the bottom up
	var labels plotter.XYLabels
	for _, setting := range slices.Backward(plotted) {
		for _, bar := range bars(results, trials, setting) {
			chart, err := plotter.NewBarChart(plotter.Values{bar.thousands}, vg.Points(13))
			if err != nil {
				return err
			}
			chart.Horizontal, chart.XMin, chart.LineStyle.Width, chart.Color = true, float64(len(names)), 0, peerColor
			if bar.contender.Holdfast {
				chart.Color = holdfastColor
			}
			p.Add(chart)
			labels.XYs = append(labels.XYs, plotter.XY{X: bar.thousands, Y: chart.XMin})
			labels.Labels = append(labels.Labels, english.Sprintf("%.0f", 1000*bar.thousands))
			names = append(names, bar.contender.Title)
		}
		labels.XYs = append(labels.XYs, plotter.XY{Y: float64(len(names))})
		labels.Labels = append(labels.Labels, heading(setting))
		names = append(names, "")
	}

	texts, err := plotter.NewLabels(labels)
	if err != nil {
		return err
	}
	texts.Offset.X = vg.Points(4)
	for i := range texts.TextStyle {
		texts.TextStyle[i].YAlign = text.YCenter
	}
	p.Add(texts)
	p.NominalY(names...)
	p.X.Max *= 1.1 // room for the longest bar's label
	return p.Save(vg.Points(620), vg.Points(float64(50+19*len(names))), path)
}

type bar struct {
	contender trial.Contender
	thousands float64
}

// bars returns a setting's rates, slowest first.
func bars(results trial.Results, trials []trial.Trial, setting string) []bar {
	var found []bar
	for _, t := range trials {
		if rate, ok := results.Median(t.Name(), trial.Rate); ok && t.Setting == setting {
			found = append(found, bar{t.Contender, rate / 1000})
		}
	}
	slices.SortFunc(found, func(a, b bar) int { return cmp.Compare(a.thousands, b.thousands) })
	return found
}

func heading(setting string) string {
	i := slices.IndexFunc(scenario.All, func(s scenario.Scenario) bool { return s.Name == setting })
	return strings.TrimPrefix(scenario.All[i].Title, "Fold, ")
}
