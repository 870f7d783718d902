//! A comparison as one HTML page, with no script.

use std::iter;

use super::{Compared, Comparison, Sample};

const COLOURS: [&str; 8] =
    ["#2f74dd", "#d9700f", "#0f9f8f", "#c9489a", "#8a8f17", "#8a55c8", "#d03c3c", "#7b8594"];
const STYLE: &str = ":root { color-scheme: light dark; font: 14px/1.5 system-ui, sans-serif } \
    body { max-width: 1200px; margin: 24px auto; padding: 0 16px } div { overflow-x: auto } \
    table { border-collapse: collapse; white-space: nowrap } th, td { padding: 4px 20px 4px 0; text-align: left } \
    tr + tr { border-top: 1px solid #8884 } svg { width: min(100%, 580px) } text { fill: currentColor; font-size: 12px }";
/// The plot's left, right, top and bottom, in a picture of 560 by 360.
const FRAME: [f64; 4] = [56.0, 540.0, 34.0, 326.0];

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Round numbers with at most so many decimals that cover a range, at least two of them.
fn ticks(low: f64, high: f64, decimals: usize) -> Vec<f64> {
    let precision = 10_f64.powi(decimals as i32);
    let rough = ((high - low) / 5.0).max(1.0 / precision);
    let unit = 10_f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .into_iter()
        .map(|size| size * unit)
        .find(|&step| step >= rough)
        .unwrap_or(10.0 * unit);
    let first = (low / step).floor() as i64;
    (first..=((high / step).ceil() as i64).max(first + 1))
        .map(|count| (count as f64 * step * precision).round() / precision)
        .collect()
}

fn plot(comparison: &Comparison, title: &str, along: impl Fn(&Sample) -> f64) -> String {
    let samples = || comparison.runs.iter().flat_map(|run| &run.samples);
    let strengths = || samples().filter_map(|sample| comparison.strength(sample));
    let across = ticks(0.0, samples().map(&along).fold(0.0, f64::max), 0);
    let lowest = strengths().map(|strength| strength.low).fold(0.0, f64::min);
    let highest = strengths().map(|strength| strength.high).fold(0.0, f64::max);
    let up = ticks(lowest, highest, comparison.decimals(highest - lowest));
    let [left, right, top, bottom] = FRAME;
    let place = |ticks: &[f64], value: f64, from: f64, to: f64| {
        (from + (to - from) * (value - ticks[0]) / (ticks[ticks.len() - 1] - ticks[0])).round()
    };
    let x = |value| place(&across, value, left, right);
    let y = |value| place(&up, value, bottom, top);

    let mut svg = format!(
        r#"<svg viewBox="0 0 560 360" role="img"><text x="0" y="14" font-weight="600">{title}</text>"#
    );
    for &tick in &up {
        let y = y(tick);
        svg += &format!(
            r##"<path d="M{left} {y}H{right}" stroke="#8884"/><text x="48" y="{y}" dy="4" text-anchor="end">{tick}</text>"##
        );
    }
    svg.extend(
        across
            .iter()
            .map(|&tick| format!(r#"<text x="{}" y="346" text-anchor="middle">{tick}</text>"#, x(tick))),
    );
    for (run, colour) in comparison.runs.iter().zip(COLOURS.iter().cycle()) {
        let mut points = String::new();
        svg += &format!(r#"<g stroke="{colour}" fill="{colour}"><title>{}</title>"#, escape(&run.name));
        for (x, strength) in
            run.samples.iter().filter_map(|sample| Some((x(along(sample)), comparison.strength(sample)?)))
        {
            let [value, low, high] = [strength.value, strength.low, strength.high].map(&y);
            svg += &format!(
                r#"<path d="M{x} {low}V{high}" stroke-width="5" opacity="0.25"/><circle cx="{x}" cy="{value}" r="2.5"/>"#
            );
            points += &format!("{x},{value} ");
        }
        svg += &format!(r#"<polyline points="{points}" fill="none" stroke-width="2"/></g>"#);
    }
    svg + "</svg>"
}

/// The first row is the heading. Each later row begins with the next of `markers`, which are HTML.
fn table(rows: Vec<Vec<String>>, mut markers: impl Iterator<Item = String>) -> String {
    let mut html = String::from("<div><table>");
    for (index, cells) in rows.iter().enumerate() {
        let (tag, marker) = if index == 0 { ("<th>", None) } else { ("<td>", markers.next()) };
        let cells: Vec<String> = cells.iter().map(|cell| escape(cell)).collect();
        html += &format!("<tr>{tag}{}{}", marker.unwrap_or_default(), cells.join(tag));
    }
    html + "</table></div>"
}

/// The title, the main table and how it was measured.
fn summary(comparison: &Comparison) -> String {
    let marker = |colour| format!(r#"<span style="color: {colour}">●</span> "#);
    let (title, table) = match comparison.single_run() {
        Some(run) => {
            (format!("{} against its own past", escape(&run.name)), table(comparison.rows(), iter::empty()))
        }
        None => ("Runs side by side".into(), table(comparison.rows(), COLOURS.iter().cycle().map(marker))),
    };
    let origin = match comparison.single_run() {
        _ if comparison.is_for_one => String::new(),
        Some(run) => format!("In the plots, generation {} is 0 Elo. ", run.last().generation),
        None => "The first run's last model is 0 Elo. ".into(),
    };
    format!("<h1>{title}</h1>{table}<p>{origin}{}</p>", comparison.method())
}

/// A table of each run's models, unless the main table has them.
fn histories(comparison: &Comparison) -> String {
    if comparison.single_run().is_some() {
        return String::new();
    }
    let section = |run: &Compared| {
        format!("<h2>{}</h2>{}", escape(&run.name), table(comparison.history_rows(run), iter::empty()))
    };
    comparison.runs.iter().map(section).collect()
}

pub(super) fn html(comparison: &Comparison) -> String {
    let longest =
        comparison.runs.iter().flat_map(|run| &run.samples).map(|sample| sample.seconds).fold(0.0, f64::max);
    let (unit, size) = [("hours", 3600.0), ("minutes", 60.0)]
        .into_iter()
        .find(|(_, size)| longest >= 4.0 * size)
        .unwrap_or(("seconds", 1.0));
    let measure = if comparison.is_for_one { "Mean return" } else { "Elo" };
    format!(
        "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\
         <title>spar compare</title><style>{STYLE}</style>{}{}{}{}</html>\n",
        summary(comparison),
        plot(comparison, &format!("{measure} by {unit} of training"), |sample| sample.seconds / size),
        plot(comparison, &format!("{measure} by games played"), |sample| sample.games as f64),
        histories(comparison),
    )
}
