// A user's live sessions, and one of them in full: its cost, summary and window.

import { get, send } from "./api.js";
import { tokenChart } from "./chart.js";
import { button, card, confirmed, empty, fill, h, said } from "./dom.js";
import { count, dayAndTime, number, timeLeft } from "./format.js";
import { go, link } from "./place.js";

const SESSIONS_AT_ONCE = 100;
const TURNS_AT_ONCE = 50;

export async function sessionsView({ user, session, source, offset = 0 }, signal) {
  const { items, total } = await get("sessions", { user_id: user, offset, limit: SESSIONS_AT_ONCE }, signal);
  if (!items.length)
    return empty("This user has no live session. Sessions end when they have been quiet for their time to live.");
  session ??= items[0].session_id;
  const detail = await get("inspect/session", { user_id: user, session_id: session }, signal).then(
    (view) => sessionDetail(user, session, view, source),
    (error) => (error.status === 404 ? empty("That session has ended.") : Promise.reject(error)),
  );
  const entries = items.map(({ session_id: id, messages, expires_at }, n) => {
    const href = link({ view: "sessions", user, session: id, offset });
    const about = h("span.muted", {}, `${count(messages, "message")} · ${timeLeft(expires_at)}`);
    return h("li", {}, h("a", { id: `session-${n}`, href, "aria-current": id === session && "true" }, said(id), about));
  });
  const next = Number(offset) + SESSIONS_AT_ONCE;
  const older =
    next < total && h("li", {}, h("a", { href: link({ view: "sessions", user, offset: next }) }, "Older sessions…"));
  return h("div.with-sidebar", {}, card("Live sessions", number(total), h("ul.sessions", {}, entries, older)), detail);
}

function sessionDetail(user, session, { expires_at, strategy, summary, turns }, source) {
  async function end() {
    if (!(await confirmed("End this session now?", "Its messages are deleted. Its facts stay.", "End session"))) return;
    await send("DELETE", "sessions", { query: { user_id: user, session_id: session } });
    go({ view: "sessions", user });
  }

  const kept = turns.filter((turn) => turn.in_window).length;
  const noSummary =
    strategy === "summary" ? "Nothing has been summarized yet." : `The ${strategy} strategy keeps no summary.`;
  const toLab = h("a.button", { href: link({ view: "lab", user, session }) }, "Open in the lab");
  return h(
    "div.stack",
    {},
    h(
      "div.row",
      {},
      h("h2.title.grow", {}, said(session), h("span.muted", {}, timeLeft(expires_at))),
      toLab,
      button("End session", end, { class: "danger" }),
    ),
    turns.length > 0 && card("Tokens per turn", "without system text, context or facts", tokenChart(turns)),
    card("Summary", "as the next prompt has it", summary ? h("pre.padded", {}, summary.trimEnd()) : empty(noSummary)),
    card("Turns", `${number(kept)} of ${number(turns.length)} in the window`, transcript(turns, source)),
  );
}

/** The newest turns, or those from the `source` message on. Buttons reach the rest. */
function transcript(turns, source) {
  const cited = turns.findIndex((turn) => turn.messages.some((message) => message.id === source));
  const newest = Math.max(0, turns.length - TURNS_AT_ONCE);
  const box = h("div", { tabindex: -1 });

  function showFrom(start) {
    const move = (label, to) => {
      const onclick = () => {
        showFrom(to);
        box.focus({ preventScroll: true });
        box.scrollIntoView();
      };
      return h("div.pager", {}, button(label, onclick));
    };
    const shown = turns
      .slice(start, start + TURNS_AT_ONCE)
      .map((turn, n) => turnItem(turn, start + n, start + n === cited));
    fill(
      box,
      start > 0 && move("Earlier turns", Math.max(0, start - TURNS_AT_ONCE)),
      h("ol", {}, shown),
      start < newest && move("Later turns", Math.min(newest, start + TURNS_AT_ONCE)),
    );
  }

  showFrom(cited < 0 ? newest : Math.min(cited, newest));
  if (cited >= 0) requestAnimationFrame(() => box.querySelector("[data-cited]").focus());
  return box;
}

function turnItem({ said_at, in_window, messages }, index, cited) {
  const badge = in_window ? h("span.badge.good", {}, "in the window") : h("span.badge", {}, "out of the window");
  return h(
    "li.turn",
    { "data-kept": in_window, "data-cited": cited, tabindex: cited && -1 },
    h("p.details", {}, h("b", {}, `Turn ${number(index + 1)}`), h("span.grow", {}, dayAndTime(said_at)), badge),
    messages.map(({ role, name, text }) => h("p.message", {}, h("bdi.role", {}, name ?? role), said(text))),
  );
}
