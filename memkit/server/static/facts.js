// A user's facts: a page of them or a search, with what applies to the user as a whole.

import { get, latestOnly, post, send } from "./api.js";
import { announce, button, card, confirmed, debounced, empty, fill, form, h, said } from "./dom.js";
import { factRow } from "./fact-row.js";
import { count, number } from "./format.js";
import { go } from "./place.js";

const PAGE = 50;

export async function factsView({ user }, leaving) {
  let offset = 0;
  const results = h("div", { tabindex: -1 });

  const load = latestOnly(async (signal, focusId) => {
    const query = search.value.trim();
    const paging = { include_replaced: withReplaced.checked, order: "newest", offset, limit: PAGE };
    const { items, total } = query
      ? await post("search", { user_id: user, query, limit: PAGE }, signal)
      : await get("facts", { user_id: user, ...paging }, signal);
    if (offset && !items.length) return turnTo(Math.max(0, offset - PAGE), focusId);
    const [sessions, replaced] = await Promise.all([
      post("inspect/origins", { user_id: user, fact_ids: items.map((fact) => fact.id) }, signal),
      Promise.all(items.map((fact) => predecessors(user, fact, signal))),
    ]);
    const rows = items.map((fact, n) => factRow(user, fact, sessions[fact.id], replaced[n], load));
    const nothing = query ? "No fact matches that." : "Nothing is remembered about this user yet.";
    const size = count(total, "fact");
    const list = rows.length ? h("ul.facts", {}, rows) : empty(nothing);
    fill(results, card(query ? "Closest matches" : "Newest first", size, list, total > PAGE && pager(total)));
    withReplaced.disabled = Boolean(query);
    announce(size);
    if (focusId) (document.getElementById(focusId) ?? results).focus();
  });

  function turnTo(start, focusId) {
    offset = start;
    return load(focusId);
  }

  function pager(total) {
    const last = Math.floor((total - 1) / PAGE) * PAGE;
    const step = (label, start) => {
      const turn = async () => {
        await turnTo(start);
        results.focus();
        scrollTo(0, 0);
      };
      return button(label, turn, { disabled: start === offset || start < 0 || start > last });
    };
    const range = `${number(offset + 1)}–${number(Math.min(total, offset + PAGE))} of ${number(total)}`;
    const steps = [step("Newest", 0), step("Newer", offset - PAGE), step("Older", offset + PAGE), step("Oldest", last)];
    return h("nav.row.pager", { "aria-label": "Pages" }, h("span.muted.grow", {}, range), h("div.row", {}, steps));
  }

  async function add() {
    await post("facts", { user_id: user, text: newText.value });
    newText.value = search.value = "";
    await turnTo(0);
  }

  const restart = () => turnTo(0);
  const search = h("input.grow", {
    type: "search",
    placeholder: "Search facts",
    "aria-label": "Search facts",
    oninput: debounced(restart),
  });
  const withReplaced = h("input", { type: "checkbox", onchange: restart });
  const newText = h("input.grow", {
    required: true,
    placeholder: "Add a fact, word for word",
    "aria-label": "New fact",
    dir: "auto",
  });
  await load();
  leaving.throwIfAborted();
  return h(
    "div.stack",
    {},
    h(
      "div.toolbar",
      {},
      h("div.row", {}, search, h("label.check", {}, withReplaced, "Show replaced")),
      form("form.row", add, newText, h("button.primary", {}, "Add")),
    ),
    results,
    h(
      "div.row.end",
      {},
      button("Export user", () => download(user)),
      button("Erase user", () => erase(user), { class: "danger" }),
    ),
  );
}

/** A replaced fact that has since expired is still named by its successor, but can no longer be read. */
async function predecessors(user, fact, signal) {
  const read = (id) => get(`facts/${encodeURIComponent(id)}`, { user_id: user }, signal);
  const unlessGone = (error) => (error.status === 404 ? [] : Promise.reject(error));
  return (await Promise.all(fact.replaces.map((id) => read(id).catch(unlessGone)))).flat();
}

async function download(user) {
  const response = await send("GET", "export", { query: { user_id: user } });
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: "memkit-export.jsonl" }).click();
  URL.revokeObjectURL(href);
}

async function erase(user) {
  const detail = ["Every fact, session and message of ", h("b", {}, said(user)), " is deleted for good."];
  if (!(await confirmed("Erase this user?", detail, "Erase"))) return;
  await send("DELETE", "users", { query: { user_id: user } });
  go({ view: "facts" });
}
