// The frame: signing in, choosing a user, and showing the view that the URL names.

import { Unauthorized, clearing, get, hasToken, latestOnly, setToken } from "./api.js";
import { card, debounced, empty, field, fill, form, h, select, showError } from "./dom.js";
import { factsView } from "./facts.js";
import { labView } from "./lab.js";
import { go, here, link } from "./place.js";
import { sessionsView } from "./sessions.js";

const VIEWS = new Map([
  ["facts", ["Facts", factsView]],
  ["sessions", ["Sessions", sessionsView]],
  ["lab", ["Prompt lab", labView]],
]);
const main = document.querySelector("main");
const nav = document.getElementById("views");
const who = document.getElementById("who");

const show = latestOnly(async (signal) => {
  const { token, ...place } = here();
  if (token) {
    setToken(token);
    history.replaceState(null, "", link(place));
  }
  showError("");
  if (!hasToken()) return signIn();
  main.ariaBusy = "true";
  const users = await get("users", {}, signal);
  place.view = VIEWS.has(place.view) ? place.view : "facts";
  place.user ??= users.items[0];
  const [title, view] = VIEWS.get(place.view);
  keepingFocus(() => {
    fill(
      nav,
      [...VIEWS].map(([name, [label]]) => tab(name, label, place)),
    );
    fill(who, place.user && userPicker(users, place));
  });
  const content = place.user
    ? await view(place, signal).catch(clearing(main))
    : empty("This store has no users yet. They appear here once a turn is recorded or a fact is added.");
  document.title = `${title} · memkit`;
  keepingFocus(() => fill(main, h("h1.unseen", {}, title), content));
  main.ariaBusy = "false";
});

/** A redrawn control gets the focus back by its id. If it is gone, the view takes it. */
function keepingFocus(redraw) {
  const focused = document.activeElement;
  redraw();
  if (!focused.isConnected) (document.getElementById(focused.id) ?? main).focus();
}

function tab(view, label, { view: current, user, session }) {
  return h(
    "a",
    { id: `tab-${view}`, href: link({ view, user, session }), "aria-current": view === current && "page" },
    label,
  );
}

function userPicker(users, { view, user }) {
  const slot = h("span");
  const list = ({ items }) => {
    const options = [...new Set([user, ...items])].sort().map((id) => [id, id]);
    const onchange = (event) => go({ view, user: event.target.value });
    fill(slot, select(options, user, { id: "user", "aria-label": "User", onchange }));
  };
  list(users);
  const filter = latestOnly(async (signal) => list(await get("users", { contains: find.value }, signal)));
  const find = h("input", {
    type: "search",
    placeholder: "Filter users",
    "aria-label": "Filter users",
    oninput: debounced(filter),
  });
  return [users.total > users.items.length && find, h("label.muted", { for: "user" }, "User"), slot];
}

function signIn() {
  const token = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "off" });
  const submit = () => {
    setToken(token.value.trim());
    return show();
  };
  const hint = h("p.muted", {}, "Use MEMKIT_TOKEN, or the token that the server printed when it started.");
  const fields = form("form.stack.padded", submit, field("Token", token), hint, h("button.primary", {}, "Open"));
  fill(nav);
  fill(who);
  fill(main, h("div.narrow", {}, card("Sign in", "", fields)));
  main.ariaBusy = "false";
  token.focus();
}

// Every failed call ends here, so that none passes unseen.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name === "AbortError") return;
  main.ariaBusy = "false";
  const refused = event.reason instanceof Unauthorized;
  if (refused) signIn();
  showError(refused ? "The server did not accept that token." : `That did not work: ${event.reason.message}`);
});
addEventListener("hashchange", () => show());
show();
