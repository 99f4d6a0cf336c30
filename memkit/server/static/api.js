// Calls to the server. The token is kept for this tab only.

import { fill, showError } from "./dom.js";

export class Unauthorized extends Error {}

export const hasToken = () => sessionStorage.getItem("token") !== null;
export const setToken = (token) => sessionStorage.setItem("token", token);

export async function send(method, path, { query = {}, body, signal } = {}) {
  const response = await fetch(`v1/${path}?${new URLSearchParams(query)}`, {
    method,
    signal,
    headers: { authorization: `Bearer ${sessionStorage.getItem("token")}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (response.status === 401) throw new Unauthorized();
  if (!response.ok) throw Object.assign(new Error((await response.json()).detail), { status: response.status });
  if (method !== "GET") showError("");
  return response;
}

export const get = async (path, query, signal) => (await send("GET", path, { query, signal })).json();
export const post = async (path, body, signal) => (await send("POST", path, { body, signal })).json();

/** Wraps `load(signal, ...)` so that each call aborts the one before: a slow answer must not cover a newer one. */
export function latestOnly(load) {
  let controller;
  return (...values) => {
    controller?.abort();
    controller = new AbortController();
    return load(controller.signal, ...values);
  };
}

/** For `catch`: after a failure, what `element` shows would be the answer to an earlier question. */
export const clearing = (element) => (error) => {
  if (error.name !== "AbortError") fill(element);
  throw error;
};
