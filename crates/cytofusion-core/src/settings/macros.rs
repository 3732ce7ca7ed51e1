//! The macros that declare settings, and the words that a setting can be.

/// Declares a struct of settings, with its defaults and its [`Settings`](crate::settings::Settings).
///
/// The fields may stand in blocks such as `in Input { … }`, which name their [`Group`](crate::settings::Group).
///
/// ```
/// use cytofusion_core::settings::{Settings, value};
///
/// cytofusion_core::settings! {
///     /// How to draw.
///     pub struct Options {
///         /// How many cells to draw
///         count: usize = 25, value("N").range(1.0..=1000.0);
///     }
/// }
///
/// let mut options = Options::default();
/// options.set("count", &["40".into()])?;
/// assert_eq!(options.count, 40);
/// assert!(options.set("count", &["0".into()]).is_err());
/// # Ok::<(), cytofusion_core::Error>(())
/// ```
#[macro_export]
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {
            $(in $group:ident {
                $($(#[doc = $help:literal])+ $field:ident: $type:ty $(= $default:expr)?, $declaration:expr;)+
            })+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        pub struct $name {
            $($($(#[doc = $help])+ pub $field: $type,)+)+
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($($field: $crate::settings!(@default $($default)?),)+)+ }
            }
        }

        impl $crate::settings::Settings for $name {
            fn declared() -> Vec<$crate::settings::Setting<Self>> {
                use $crate::settings::{Group, Scalar, Setting, SettingValue};
                vec![$($(Setting {
                    field: stringify!($field),
                    help: concat!($($help),+).trim_ascii(),
                    group: Group::$group,
                    shape: <$type as SettingValue>::SHAPE,
                    types: <<$type as SettingValue>::Item as Scalar>::TYPES,
                    choices: <<$type as SettingValue>::Item as Scalar>::CHOICES,
                    declaration: $declaration,
                    get: |settings| settings.$field.as_json(),
                    assign: |settings, values| <$type>::from_all(values).map(|value| settings.$field = value),
                    reset: |settings| settings.$field = Self::default().$field,
                    paths: |settings| settings.$field.items_mut().iter_mut().filter_map(Scalar::path_mut).collect(),
                },)+)+]
            }
        }
    };
    ($(#[$attribute:meta])* pub struct $name:ident { $($fields:tt)+ }) => {
        $crate::settings! { $(#[$attribute])* pub struct $name { in Own { $($fields)+ } } }
    };
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

/// Declares an enum that a setting can be, with the word for each variant and any other spellings.
#[macro_export]
macro_rules! choices {
    (
        $(#[$attribute:meta])*
        pub enum $name:ident {
            $($(#[doc = $help:literal])+ $variant:ident = $word:literal $(| $alias:literal)*,)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[doc = $help])+ $variant,)+
        }

        impl $name {
            /// Every variant, in the order of the declaration.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The word for this variant in a flag or a file.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl $crate::settings::Scalar for $name {
            const CHOICES: &[$crate::settings::Choice] = &[$($crate::settings::Choice {
                name: $word,
                aliases: &[$($alias),*],
                help: concat!($($help),+).trim_ascii(),
            }),+];

            fn parse(text: &std::ffi::OsStr) -> std::result::Result<Self, String> {
                match text.to_str() {
                    $(Some($word $(| $alias)*) => Ok(Self::$variant),)+
                    _ => Err(format!("use one of {}", [$($word),+].join(", "))),
                }
            }

            fn to_json(&self) -> $crate::settings::Json {
                self.name().into()
            }
        }
    };
}
