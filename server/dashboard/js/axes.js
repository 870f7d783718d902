// The ranges and ticks of the charts' axes.

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];

/** The steps that a linear time axis may have. */
export const LINEAR_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200].concat(
  [1, 2, 7, 14, 30, 90, 180, 365, 1825].map((days) => DAY * days),
);

/** The ticks of a logarithmic time axis, in tiers from the roundest down. */
const LOG_TICKS = [
  [1, 10, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY],
  [3, 30, 3 * MINUTE, 30 * MINUTE, 3 * HOUR, 12 * HOUR, 3 * DAY, 14 * DAY, 90 * DAY],
  [2, 5, 20, 2 * MINUTE, 5 * MINUTE, 20 * MINUTE, 2 * HOUR, 2 * DAY, 180 * DAY],
];
/** The least distance between two ticks, in CSS pixels. */
const TICK_SPACE = 40;
/** The share of a curve's time in which it may fall too steeply to share a scale with the rest. */
const STEEP_SHARE = 0.1;

/**
 * The roundest times that have room on a logarithmic axis.
 * @param {number[]} range
 * @param {number} width In CSS pixels.
 */
export function logTicks([start, end], width) {
  /** @type {(a: number, b: number) => number} */
  const distance = (a, b) => (width * Math.abs(Math.log(a / b))) / Math.log(end / start);
  /** @type {number[]} */
  const ticks = [];
  for (const time of LOG_TICKS.flat()) {
    const hasRoom = ticks.every((tick) => distance(tick, time) >= TICK_SPACE);
    if (time >= start && time <= end && hasRoom) ticks.push(time);
  }
  return ticks.sort((a, b) => a - b);
}

/**
 * A curve's values from a time on.
 * @param {Curve} curve
 * @param {number} start
 */
export const valuesFrom = ({ seconds, values }, start) => values.filter((_value, index) => seconds[index] >= start);

/**
 * A curve's values after its steep start, or all of them if too few would be left.
 * @param {Curve} curve
 */
export function settledValues(curve) {
  const settled = valuesFrom(curve, STEEP_SHARE * curve.seconds[curve.seconds.length - 1]);
  return settled.length >= 3 ? settled : curve.values;
}

/**
 * The range that holds some values, with a margin that does not cross zero.
 * @param {number[]} values
 */
export function rangeAround(values) {
  if (!values.length) return [0, 1];
  const least = Math.min(...values);
  const most = Math.max(...values);
  const margin = (most - least || Math.abs(most) || 1) * 0.08;
  return [least >= 0 ? Math.max(0, least - margin) : least - margin, most + margin];
}
