// Talks to the console's server.

import { query } from "./dom.js";

export const pageSize = 50;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// The token lives as long as the tab. Unlike a cookie, no other site can make use of it.
export const setToken = (token) => sessionStorage.setItem("token", token.replace(/[^!-~]/g, "?"));
export const hasToken = () => sessionStorage.getItem("token") !== null;

export const get = (path, params = {}) => call(`${path}?${query(params)}`, { signal: AbortSignal.timeout(15000) });
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

// Sequences and offsets may pass 2^53, where a number would lose digits.
const keepDigits = (_, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) && context ? context.source : value);

async function call(path, options) {
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("token")}` } : {};
  let response, body;
  try {
    response = await fetch(`api/${path}`, { ...options, headers });
    body = JSON.parse(await response.text(), keepDigits);
  } catch {
    throw new Refusal(0, "The console's server isn't answering. Is holdfast console still running?");
  }
  if (!response.ok) throw new Refusal(response.status, body.error);
  return body;
}
