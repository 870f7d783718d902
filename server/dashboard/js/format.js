// Numbers as people read them.

export const NONE = "–";

const WHOLE = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const AMOUNT = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} count */
export const whole = (count) => WHOLE.format(Math.round(count) || 0);
/** @param {number} count */
export const compact = (count) => COMPACT.format(count);
/** @param {number} size Of a return, which may be a fraction of a point or a score in the thousands. */
export const amount = (size) => (Math.abs(size) < 100 ? AMOUNT : WHOLE).format(size);
/** @param {number} share */
export const percent = (share) => `${Number((100 * share).toFixed(share < 0.1 ? 1 : 0))}%`;
/** @param {number} score */
export const decimals = (score) => score.toFixed(2);
/** @param {number} value */
export const signed = (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2);
/**
 * A format that also gives the sign, unless the number rounds to zero.
 * @type {(format: (value: number) => string) => (value: number) => string}
 */
export const withSign = (format) => (value) => {
  const size = format(Math.abs(value));
  return size === format(0) ? size : (value < 0 ? "−" : "+") + size;
};
/** @param {Tally} tally */
export const pairsIn = (tally) => tally.reduce((sum, pairs) => sum + pairs, 0);

/**
 * @param {Estimate} estimate
 * @param {(value: number) => string} format
 */
export const span = (estimate, format) => `${format(estimate.low)} to ${format(estimate.high)}`;

/**
 * In its two largest units, as in `2h 5m`.
 * @param {number} seconds
 */
export function duration(seconds) {
  const all = Math.round(seconds);
  const counts = [all / 86400, (all / 3600) % 24, (all / 60) % 60, all % 60].map(Math.floor);
  const first = counts.findIndex((count) => count > 0);
  const parts = counts.map((count, unit) => (count > 0 && unit <= first + 1 ? count + "dhms"[unit] : ""));
  return parts.filter(Boolean).join(" ") || "0s";
}
