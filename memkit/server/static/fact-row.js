// One fact in the list: what it says, where it came from, and the buttons that change it.

import { send } from "./api.js";
import { button, confirmed, fill, form, h, said, submitOnEnter } from "./dom.js";
import { day, dayAndTime } from "./format.js";
import { link } from "./place.js";

/** `reload(focusId)` redraws the list, and puts the focus on that element. */
export function factRow(user, fact, session, replaced, reload) {
  const row = h("li.fact", { "data-former": Boolean(fact.replaced_by) });
  const path = `facts/${encodeURIComponent(fact.id)}`;
  const idOf = (part) => `${part}-${fact.id}`;
  const action = (part, label, onclick) =>
    button(label, onclick, { id: idOf(part), class: "quiet", "aria-describedby": idOf("text") });

  async function change(method, target, body, focus) {
    await send(method, target, { query: { user_id: user }, body });
    await reload(idOf(focus));
  }

  async function forget() {
    if (await confirmed("Forget this fact for good?", said(fact.text), "Forget"))
      await change("DELETE", path, undefined, "edit");
  }

  function edit() {
    const cancel = () => {
      display();
      document.getElementById(idOf("edit")).focus();
    };
    const onkeydown = (event) => (event.key === "Escape" ? cancel() : submitOnEnter(event));
    const text = h(
      "textarea.grow",
      { required: true, rows: 2, dir: "auto", "aria-label": "Fact text", onkeydown },
      fact.text,
    );
    const save = () => change("PATCH", path, { text: text.value }, "edit");
    fill(row, form("form.row.grow", save, text, h("button.primary", {}, "Save"), button("Cancel", cancel)));
    text.focus();
    text.setSelectionRange(text.value.length, text.value.length);
  }

  function display() {
    const details = [
      fact.pinned && h("span.badge.good", {}, "pinned"),
      fact.replaced_by && h("span.badge", {}, "replaced"),
      h("time", { datetime: fact.said_at, title: dayAndTime(fact.said_at) }, day(fact.said_at)),
      fact.speaker && h("span", {}, "said by ", said(fact.speaker)),
      source(user, fact, session),
      fact.expires_at && h("span", {}, `expires ${dayAndTime(fact.expires_at)}`),
      fact.score !== null && h("span", {}, `score ${fact.score.toFixed(2)}`),
    ];
    const earlier = replaced.map((old) =>
      h("p.replaces", {}, "Replaced ", h("s", {}, said(old.text)), ` from ${day(old.said_at)}`),
    );
    const pinOrRestore = fact.replaced_by
      ? action("pin", "Restore", () => change("POST", `${path}/restore`, undefined, "pin"))
      : action("pin", fact.pinned ? "Unpin" : "Pin", () => change("PATCH", path, { pinned: !fact.pinned }, "pin"));
    fill(
      row,
      h("div.grow", {}, h("p.text", { id: idOf("text") }, said(fact.text)), h("p.details", {}, details), earlier),
      h("div.actions", {}, pinOrRestore, action("edit", "Edit", edit), action("forget", "Forget", forget)),
    );
  }

  display();
  return row;
}

function source(user, { sources }, session) {
  if (!sources.length) return h("span", {}, "added directly");
  const [first] = sources;
  const where = session
    ? ["in ", h("a", { href: link({ view: "sessions", user, session, source: first }) }, said(session))]
    : "of an ended session";
  const repeats = sources.length > 1 && `, said ${sources.length} times`;
  return h("span", {}, "message ", h("bdi.id", { title: first }, first), " ", where, repeats);
}
