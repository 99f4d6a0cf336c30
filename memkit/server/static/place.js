// Where the inspector is (view, user, session) lives in the URL's fragment, so links, reloads and Back all work.

export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function link(place) {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
}

export function go(place) {
  if (link(place) === (location.hash || "#")) dispatchEvent(new Event("hashchange"));
  else location.hash = link(place);
}
