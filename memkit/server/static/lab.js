// The prompt lab: the exact prompt for a message, and why each candidate fact is in it or not.

import { clearing, get, latestOnly, post } from "./api.js";
import { announce, button, card, debounced, empty, field, fill, form, h, said, select, submitOnEnter } from "./dom.js";
import { count, number } from "./format.js";

const CANDIDATES_AT_FIRST = 8;
// What was typed outlives a change of view or user. It is never put in the URL, which the browser would remember.
const draft = { message: "", system: "", context: "" };

export async function labView({ user, session, message }, leaving) {
  const { items } = await get("sessions", { user_id: user }, leaving);
  const ids = new Set([session, ...items.map((item) => item.session_id)].filter(Boolean));
  const unused = `lab-${Math.random().toString(36).slice(2)}`;
  const results = h("div");
  draft.message = message ?? draft.message;

  const build = latestOnly(async (signal) => {
    if (!draft.message.trim())
      return fill(results, empty("Type a message to see its prompt. Nothing is stored, and no LLM answers it."));
    const request = { ...draft, system: draft.system || null, context: draft.context.split(/\n\s*\n/) };
    const where = { user_id: user, session_id: sessions.value };
    const preview = await post("inspect/prompt", { ...request, ...where }, signal).catch(clearing(results));
    fill(results, h("div.columns", {}, promptCard(preview), candidatesCard(preview.prompt)));
    announce(`${count(preview.prompt.tokens.total, "token")}, ${count(preview.prompt.facts.length, "fact")} injected`);
  });
  const buildSoon = debounced(build);

  function input(name, attributes) {
    const oninput = (event) => {
      draft[name] = event.target.value;
      buildSoon();
    };
    return h("textarea", { rows: 2, dir: "auto", oninput, ...attributes }, draft[name]);
  }

  const sessions = select([[unused, "A new session"], ...[...ids].map((id) => [id, id])], session, {
    onchange: () => build(),
  });
  const controls = form(
    "form.card.padded.lab",
    build,
    field("Message", input("message", { rows: 1, placeholder: "What the user says next", onkeydown: submitOnEnter })),
    field("Session", sessions),
    h(
      "details",
      { open: Boolean(draft.system || draft.context) },
      h("summary", {}, "System text and context"),
      h(
        "div.toolbar",
        {},
        field("System text", input("system")),
        field("Context passages, with a blank line between", input("context")),
      ),
    ),
  );
  // The form comes first, so that a draft which the server refuses can still be changed.
  build();
  return h("div.stack", {}, controls, results);
}

function promptCard({ prompt, blocks, max_prompt_tokens }) {
  const { total, ...tokens } = prompt.tokens;
  const names = [...new Set(blocks.map((block) => block.name))];
  const shares = names.map((name) => h("span", { "data-block": name, title: name, style: { flexGrow: tokens[name] } }));
  const sections = names.map((name) => {
    const parts = blocks.filter((block) => block.name === name);
    const about = name === "history" ? count(prompt.turns, "turn") : `${parts[0].role} message`;
    const texts = parts.map(({ role, text }) =>
      name === "history"
        ? h("p.message", {}, h("span.role", {}, role), h("code", {}, said(text)))
        : h("pre", {}, text.trimEnd()),
    );
    const head = h(
      "summary",
      {},
      h("b", {}, name),
      h("span.muted.grow", {}, about),
      h("span.tokens", {}, count(tokens[name], "token")),
    );
    return h("details.block", { "data-block": name, open: true }, head, h("div", {}, texts));
  });
  const json = h(
    "details.json",
    {},
    h("summary", {}, "The messages as JSON"),
    h("pre", {}, JSON.stringify(prompt.messages, null, 2)),
  );
  const notes = prompt.notes.map((note) => h("p.note", {}, note));
  const size = `${number(total)} of ${count(max_prompt_tokens, "token")}`;
  return card("Prompt", size, h("div.stack.tight.padded", {}, h("div.shares", {}, shares), sections, notes, json));
}

function candidatesCard({ decisions, facts, query, question }) {
  const best = Math.max(1, ...decisions.map((decision) => decision.score));
  const ordered = decisions.toSorted((a, b) => b.injected - a.injected);
  const first = Math.max(CANDIDATES_AT_FIRST, facts.length + 3);
  const items = (chosen) => chosen.map((decision) => candidate(decision, best));
  const list = h("ul", { tabindex: -1 }, items(ordered.slice(0, first)));
  const showAll = () => {
    fill(list, items(ordered)).focus({ preventScroll: true });
    more.remove();
  };
  const more =
    ordered.length > first &&
    h("div.pager", {}, button(`Show ${number(ordered.length - first)} more`, showAll, { class: "quiet" }));
  return card(
    "Candidate facts",
    `${number(facts.length)} of ${number(decisions.length)} injected`,
    query !== question.content.trim() && h("p.note.padded", {}, "Searched as: ", said(query)),
    decisions.length ? [list, more] : empty("No fact was a candidate."),
  );
}

function candidate({ text, score, injected, reason }, best) {
  const bar = h("span.bar", {}, h("span", { style: { width: `${(100 * Math.max(0, score)) / best}%` } }));
  const verdict = h(injected ? "span.badge.good" : "span.badge", {}, injected ? "injected" : "withheld");
  return h(
    "li.candidate",
    { "data-injected": injected },
    h("div.grow", {}, h("p.text", {}, said(text)), h("p.details", {}, verdict, reason)),
    h("div.score", {}, h("span.unseen", {}, "score"), score.toFixed(2), bar),
  );
}
