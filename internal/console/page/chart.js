import { h } from "./dom.js";
import { clock } from "./format.js";

const width = 300;
const height = 40;

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// runs splits the samples where one has no value, so that an outage shows as a gap.
function runs(samples, field) {
  const found = [[]];
  for (const sample of samples) {
    if (sample[field] === null) found.push([]);
    else found.at(-1).push(sample);
  }
  return found.filter((run) => run.length);
}

// chart draws one field of the samples, from zero to its peak. The scale reaches
// at least the floor, so that a lag of 2 doesn't look like a mountain.
export function chart({ title, tone, samples, field, floor, format }) {
  const show = (sample) => (sample?.[field] == null ? "–" : format(sample[field]));
  const start = Date.parse(samples[0]?.at);
  const span = Date.parse(samples.at(-1)?.at) - start || 1;
  const peak = Math.max(0, ...samples.map((sample) => sample[field]));
  const x = (sample) => (width * (Date.parse(sample.at) - start)) / span;
  const y = (sample) => height * (1 - (0.92 * sample[field]) / Math.max(peak, floor));

  const plot = svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": true });
  for (const run of runs(samples, field)) {
    const points = run.map((sample) => `${x(sample).toFixed(1)},${y(sample).toFixed(1)}`).join(" ");
    plot.append(
      svg("polygon", { points: `${x(run[0])},${height} ${points} ${x(run.at(-1))},${height}` }),
      svg("polyline", { points }));
  }

  const label = h("span", title);
  const value = h("strong", show(samples.at(-1)));
  plot.onpointermove = (event) => {
    const box = plot.getBoundingClientRect();
    const pointed = samples.find((sample) => x(sample) >= (width * (event.clientX - box.left)) / box.width);
    if (pointed) [label.textContent, value.textContent] = [clock(pointed.at), show(pointed)];
  };
  plot.onpointerleave = () => ([label.textContent, value.textContent] = [title, show(samples.at(-1))]);

  return h(`figure.chart.${tone}`, h("figcaption", label, value), plot,
    samples.length > 0 && h("small", h("span", `since ${clock(start)}`), h("span", `peak ${format(peak)}`)));
}
