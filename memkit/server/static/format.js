export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** The day on the speaker's own calendar, which is the one that prompts show. */
export const day = (moment) => moment.slice(0, 10);
export const dayAndTime = (moment) => new Date(moment).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function timeLeft(expiry) {
  if (!expiry) return "never expires";
  const minutes = Math.floor((new Date(expiry) - Date.now()) / 60_000);
  const hours = Math.floor(minutes / 60);
  if (minutes < 0) return "expired";
  if (minutes < 1) return "under a minute left";
  if (hours >= 48) return `${count(Math.floor(hours / 24), "day")} left`;
  return `${hours ? `${hours} h ` : ""}${minutes % 60} min left`;
}
