// Numbers, times and foreign text, as people read them.

export const count = (n) => n.toLocaleString("en");
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
export const words = (name) => name.replaceAll("_", " ");
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
export const moment = (time) => new Date(time).toLocaleString("sv", { timeZoneName: "short" }); // ISO order
export const age = (time) => duration((Date.now() - new Date(time)) / 1000);

export function duration(seconds) {
  const s = Math.max(0, Math.floor(seconds));
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min`;
  if (s < 172800) return `${Math.floor(s / 3600)} h`;
  return `${Math.floor(s / 86400)} d`;
}

// visible spells out the characters that would hide, or reorder their neighbours.
export function visible(value) {
  return String(value ?? "").replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
}
