//! The dashboard's files, which are embedded in the binary.

use std::borrow::Cow;

use rust_embed::Embed;

#[derive(Embed)]
#[folder = "dashboard"]
struct Files;

/// One embedded file.
pub(crate) struct Asset {
    /// Relative to the page.
    pub path: Cow<'static, str>,
    /// Its `Content-Type`.
    pub media_type: String,
    pub text: String,
}

fn load(path: Cow<'static, str>) -> Option<Asset> {
    let file = Files::get(&path)?;
    let mut media_type = file.metadata.mimetype().to_owned();
    if media_type.starts_with("text/") {
        media_type += "; charset=utf-8";
    }
    Some(Asset { path, media_type, text: String::from_utf8(file.data.into_owned()).ok()? })
}

/// The page itself.
pub(crate) fn page() -> Asset {
    load("index.html".into()).expect("the dashboard has a page")
}

/// The styles, scripts and images that the page loads. The folder's other files are for development only.
pub(crate) fn linked() -> impl Iterator<Item = Asset> {
    Files::iter()
        .filter(|path| [".css", ".js", ".svg"].iter().any(|end| path.ends_with(end)))
        .filter_map(load)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Browsers refuse a script or a style of another type, because the server forbids them to guess.
    #[test]
    fn each_file_has_the_media_type_that_browsers_need() {
        let media_type = |path| linked().find(|asset| asset.path == path).map(|asset| asset.media_type);
        assert_eq!(page().media_type, "text/html; charset=utf-8");
        assert_eq!(media_type("js/main.js").unwrap(), "text/javascript; charset=utf-8");
        assert_eq!(media_type("css/base.css").unwrap(), "text/css; charset=utf-8");
        assert_eq!(media_type("icon.svg").unwrap(), "image/svg+xml");
        assert_eq!(media_type("tsconfig.json"), None);
    }
}
