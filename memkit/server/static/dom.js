// Builds elements. Strings only ever become text nodes, so stored text cannot turn into markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** `h("p.note.small", {title}, "text", child)`. Children may be nested lists; null, false and "" are skipped. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);
export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);
export const empty = (text) => h("p.empty", {}, text);

/** Users' text, isolated so that its direction cannot reorder what is around it. */
export const said = (text) => h("bdi.said", {}, text);

export function card(title, aside, ...children) {
  const head = h("header", {}, h("h2", {}, title), h("span.muted", {}, aside));
  return h("section.card", { "aria-label": title }, head, children);
}

export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    return submit();
  };
  return h(selector, { onsubmit }, children);
}

export function select(options, chosen, attributes = {}) {
  return h(
    "select",
    attributes,
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** Enter submits the text area's form, and Shift+Enter starts a line. */
export function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

export function debounced(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 250);
  };
}

/** Resolves to whether the person agreed. The safe answer has the focus. */
export function confirmed(question, detail, action) {
  const dialog = h(
    "dialog.card",
    { "aria-label": question },
    h("h2", {}, question),
    h("p", {}, detail),
    h(
      "div.row.end",
      {},
      button("Cancel", () => dialog.close(), { autofocus: true }),
      button(action, () => dialog.close("yes"), { class: "danger" }),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}

/** For screen readers. */
export function announce(text) {
  document.getElementById("status").textContent = text;
}

export function showError(text) {
  document.getElementById("error").textContent = text;
}
