// Numbers and times, as people read them.

export const NONE = "–";

export function bytes(count) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, count)) / 10));
  return power ? `${(count / 1024 ** power).toFixed(1)} ${"KMGTP"[power - 1]}iB` : `${Math.round(count)} B`;
}

export const percent = (share) => (Number.isFinite(share) ? `${Math.round(share * 100)}%` : NONE);

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(seconds) {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

export function number(value) {
  if (!Number.isFinite(value)) return NONE;
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return String(value);
  return Math.abs(value) < 1e-3 || Math.abs(value) >= 1e6 ? value.toExponential(2) : String(Number(value.toPrecision(4)));
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** In the browser's time zone, with the day unless that is today. */
export function time(millis) {
  const isToday = new Date(millis).toDateString() === new Date().toDateString();
  return isToday ? CLOCK.format(millis) : `${DAY.format(millis)}, ${CLOCK.format(millis)}`;
}
