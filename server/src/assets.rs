//! The dashboard's files, which are part of the binary.

pub(crate) const PAGE: &str = include_str!("../dashboard/index.html");

macro_rules! embed {
    ($($path:literal),+ $(,)?) => { &[$(($path, include_str!(concat!("../dashboard/", $path)))),+] };
}

/// By path.
pub(crate) const ASSETS: &[(&str, &str)] = embed![
    "css/base.css",
    "css/board.css",
    "css/views.css",
    "icon.svg",
    "js/api.js",
    "js/board.js",
    "js/chart.js",
    "js/control.js",
    "js/dom.js",
    "js/format.js",
    "js/games.js",
    "js/generations.js",
    "js/main.js",
    "js/matches.js",
    "js/overview.js",
    "js/play.js",
    "js/replay.js",
    "js/theme.js",
    "js/watch.js",
    "js/workers.js",
    "vendor/uPlot.iife.js",
    "vendor/uPlot.min.css",
];

/// A file's media type.
pub(crate) fn kind(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}
