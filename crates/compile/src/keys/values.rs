//! The forms that values take, spelled as Go programs accept them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use narthex_model::{Codes, Variable};

/// What exactly is wrong, if there is more to say than that the form is not met.
pub(crate) type Invalid = Option<String>;

/// The variables that snippets declare, which a value may use beside the built-in ones.
pub(crate) type Names = imbl::HashMap<Arc<str>, Variable>;

pub(crate) trait Value: Sized {
    /// How to write one. It completes the sentence "Write …".
    fn form() -> String;

    fn parse(text: &str) -> Result<Self, Invalid>;

    /// Parses text in which declared variables may stand. Most values hold none.
    fn parse_with(text: &str, _: &Names) -> Result<Self, Invalid> {
        Self::parse(text)
    }
}

/// Implements [`Value`] for each `Type, "form", |text| result;`. A value that may hold variables
/// takes `|text, names|`.
macro_rules! values {
    (@parse |$text:ident| $parse:expr) => {
        fn parse($text: &str) -> Result<Self, $crate::keys::Invalid> {
            $parse
        }
    };
    (@parse |$text:ident, $names:ident| $parse:expr) => {
        fn parse(text: &str) -> Result<Self, $crate::keys::Invalid> {
            Self::parse_with(text, &$crate::keys::Names::new())
        }

        fn parse_with(
            $text: &str,
            $names: &$crate::keys::Names,
        ) -> Result<Self, $crate::keys::Invalid> {
            $parse
        }
    };
    ($($type:ty, $form:expr, |$text:ident $(, $names:ident)?| $parse:expr;)*) => {$(
        impl $crate::keys::Value for $type {
            fn form() -> String {
                $form.into()
            }

            $crate::keys::values!(@parse |$text $(, $names)?| $parse);
        }
    )*};
}

/// Declares enums whose variants are spelled as given, in any letter case. The first variant is the
/// default. The form lists the spellings, unless one is given after `as`.
macro_rules! choice {
    (@form [$form:literal] $words:expr) => { $form };
    (@form [] $words:expr) => { $words.join(" or ") };
    ($(
        $(#[$doc:meta])*
        $name:ident $(as $form:literal)? {
            $first:ident = $($first_word:literal)|+ $(, $variant:ident = $($word:literal)|+)*
        }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
        pub(crate) enum $name {
            #[default]
            $first,
            $($variant,)*
        }

        $crate::keys::values! {
            $name,
            $crate::keys::choice!(@form [$($form)?] [$($first_word,)+ $($($word,)+)*]),
            |text| $crate::keys::one_of(
                text,
                [$(($first_word, Self::$first),)+ $($(($word, Self::$variant),)+)*],
            );
        }
    )*};
}
pub(crate) use {choice, values};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Number<const MIN: i32, const MAX: i32>(pub(crate) i32);

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Seconds<const MIN: u64, const MAX: u64>(pub(crate) Duration);

#[derive(Clone, PartialEq)]
pub(crate) struct List(pub(crate) Vec<String>);

#[derive(Clone, PartialEq)]
pub(crate) struct Pairs(pub(crate) BTreeMap<String, String>);

/// CIDR ranges, in sorted order.
#[derive(Clone, PartialEq)]
pub(crate) struct Networks(pub(crate) Vec<IpNet>);

/// A request's path, with its query if it has one.
pub(crate) struct RequestTarget(pub(crate) String);

/// The name of a header or a cookie.
pub(crate) struct Token(pub(crate) String);

/// An empty text is `None`.
impl<T: Value> Value for Option<T> {
    fn form() -> String {
        T::form()
    }

    fn parse(text: &str) -> Result<Self, Invalid> {
        Self::parse_with(text, &Names::new())
    }

    fn parse_with(text: &str, names: &Names) -> Result<Self, Invalid> {
        if text.is_empty() { Ok(None) } else { T::parse_with(text, names).map(Some) }
    }
}

impl<const MIN: i32, const MAX: i32> Value for Number<MIN, MAX> {
    fn form() -> String {
        format!("a whole number from {MIN} to {MAX}")
    }

    fn parse(text: &str) -> Result<Self, Invalid> {
        text.parse().ok().filter(|number| (MIN..=MAX).contains(number)).map(Self).ok_or(None)
    }
}

impl<const MIN: u64, const MAX: u64> Value for Seconds<MIN, MAX> {
    fn form() -> String {
        format!("seconds, from {MIN} to {MAX}")
    }

    fn parse(text: &str) -> Result<Self, Invalid> {
        let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok();
        seconds.filter(|n| (MIN..=MAX).contains(n)).map(Duration::from_secs).map(Self).ok_or(None)
    }
}

values! {
    String, "text", |text| Ok(text.to_owned());
    bool, "true or false", |text| match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err(None),
    };
    u16, "a port number", |text| text.parse().ok().filter(|&port| port > 0).ok_or(None);
    List, "a list with commas between", |text| Ok(Self(items(text).map(Into::into).collect()));
    Pairs, "KEY=VALUE pairs with commas between", |text| pairs(text).map(Self);
    Networks, "CIDR ranges with commas between", |text| {
        let range = |item: &str| match item.parse::<IpNet>() {
            Ok(range) => Ok(range.trunc()),
            Err(_) => Err(format!("{item:?} is no range such as 192.0.2.1/32")),
        };
        let mut ranges = items(text).map(range).collect::<Result<Vec<_>, _>>()?;
        ranges.sort();
        ranges.dedup();
        Ok(Self(ranges))
    };
    Codes, "codes and ranges with commas between, such as 200,301-303", |text| {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let range = first.trim().parse().ok()?..=last.trim().parse().ok()?;
            if range.is_empty() || *range.end() >= 600 { None } else { Some(range) }
        };
        let ranges = items(text).map(range).collect::<Option<Vec<_>>>();
        ranges.filter(|ranges| !ranges.is_empty()).map(Self).ok_or(None)
    };
    RequestTarget, "a path that begins with a slash", |text| {
        let is_valid = text.starts_with('/') && text.bytes().all(|byte| byte.is_ascii_graphic());
        if is_valid { Ok(Self(text.to_owned())) } else { Err(None) }
    };
    Token, "a name of letters, digits and dashes", |text| {
        http::HeaderName::try_from(text).map(|_| Self(text.to_owned())).map_err(|_| None)
    };
}

/// The choice that `text` spells, in any letter case.
pub(crate) fn one_of<T, const N: usize>(text: &str, choices: [(&str, T); N]) -> Result<T, Invalid> {
    let found = choices.into_iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
    found.map(|(_, value)| value).ok_or(None)
}

/// The items of a list with commas between.
pub(crate) fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// A backslash makes the next character plain.
fn pairs(text: &str) -> Result<BTreeMap<String, String>, Invalid> {
    let mut entries = Vec::new();
    let mut entry = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => entry.extend(characters.next()),
            ',' => entries.push(std::mem::take(&mut entry)),
            _ => entry.push(character),
        }
    }
    entries.push(entry);
    let pair = |entry: &str| match entry.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.trim().into(), value.trim().into())),
        _ => Err(Some(format!("{entry:?} is no KEY=VALUE"))),
    };
    entries.iter().map(|entry| entry.trim()).filter(|entry| !entry.is_empty()).map(pair).collect()
}
