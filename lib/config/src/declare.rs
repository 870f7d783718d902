//! The macro that lets a setting's meaning, default and limits be written once, side by side.

/// What is known about a setting besides its value.
pub(super) struct About {
    /// Empty at the top level.
    pub section: &'static str,
    /// The lines of its doc comment.
    pub meaning: &'static [&'static str],
    pub allowed: Option<String>,
}

/// A setting whose value cannot work, and what is needed instead.
pub(super) struct Impossible {
    pub key: String,
    pub needs: String,
}

/// Declares `Config`: plain settings, then sections of them. A setting is `name: type = default, in range;`.
macro_rules! config {
    (
        { $($(#[doc = $doc:literal])+ $name:ident: $type:ty = $default:expr $(, in $range:expr)?;)+ }
        $($(#[doc = $section_doc:literal])+ [$section:ident] $Section:ident {
            $($(#[doc = $key_doc:expr])+ $key:ident: $key_type:ty = $key_default:expr $(, in $key_range:expr)?;)+
        })+
    ) => {
        /// Every setting of a run. Its default is the base that each game's own defaults are laid over.
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct Config {
            $($(#[doc = $doc])+ pub $name: $type,)+
            $($(#[doc = $section_doc])+ pub $section: $Section,)+
        }

        $(
            $(#[doc = $section_doc])+
            #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
            #[serde(default)]
            pub struct $Section {
                $($(#[doc = $key_doc])+ pub $key: $key_type,)+
            }

            impl Default for $Section {
                fn default() -> Self {
                    Self { $($key: $key_default,)+ }
                }
            }
        )+

        impl Default for Config {
            fn default() -> Self {
                Self { $($name: $default,)+ $($section: $Section::default(),)+ }
            }
        }

        impl Config {
            /// Every setting, in the order of its declaration.
            pub(super) fn describe() -> Vec<$crate::declare::About> {
                use $crate::declare::About;
                vec![
                    $(About { section: "", meaning: &[$($doc),+], allowed: config!(@allowed $($range)?) },)+
                    $($(About {
                        section: stringify!($section),
                        meaning: &[$($key_doc),+],
                        allowed: config!(@allowed $($key_range)?),
                    },)+)+
                ]
            }

            /// Checks each setting against its own range.
            pub(super) fn check_ranges(&self) -> Result<(), $crate::declare::Impossible> {
                $(config!(@check stringify!($name), self.$name $(, $range)?);)+
                $($(config!(
                    @check concat!(stringify!($section), ".", stringify!($key)), self.$section.$key $(, $key_range)?
                );)+)+
                Ok(())
            }
        }
    };
    (@allowed) => { None };
    (@allowed $range:expr) => { Some(config!(@range $range)) };
    (@range $range:expr) => { format!("{} to {}", $range.start(), $range.end()) };
    (@check $key:expr, $value:expr) => {};
    (@check $key:expr, $value:expr, $range:expr) => {
        if !$range.contains(&$value) {
            let needs = format!("from {}", config!(@range $range));
            return Err($crate::declare::Impossible { key: $key.to_owned(), needs });
        }
    };
}

pub(super) use config;
