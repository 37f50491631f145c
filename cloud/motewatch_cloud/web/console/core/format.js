// Times, amounts and names as people read them.

const TIME = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat([], { day: "numeric", month: "short" });
const OLD_DAY = new Intl.DateTimeFormat([], { dateStyle: "medium" });

export const timeOfDay = (moment) => TIME.format(new Date(moment));
export const day = (moment) =>
  (new Date(moment).getFullYear() === new Date().getFullYear() ? DAY : OLD_DAY).format(new Date(moment));

export function when(moment) {
  const today = new Date(moment).toDateString() === new Date().toDateString();
  return today ? timeOfDay(moment) : `${day(moment)}, ${timeOfDay(moment)}`;
}

export function span(seconds) {
  const [size, unit] = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ].find(([size]) => seconds >= 1.5 * size) ?? [1, "s"];
  return `${Math.round(Math.max(seconds, 0) / size)} ${unit}`;
}

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const byName = new Intl.Collator([], { numeric: true }).compare;
