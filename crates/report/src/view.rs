//! What the user is looking at. It lives in the URL fragment.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The version of the view's parameters, written as `v`.
const VERSION: u32 = 1;

/// A half-open range on the time axis, counted from the axis' origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span(pub u64, pub u64);

impl Span {
    pub fn len(self) -> u64 {
        self.1.saturating_sub(self.0)
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The part that lies in `bounds`, if any does.
    pub fn within(self, bounds: Span) -> Option<Span> {
        Some(Span(self.0.max(bounds.0), self.1.min(bounds.1))).filter(|span| !span.is_empty())
    }
}

impl Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0, self.1)
    }
}

impl FromStr for Span {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (start, end) = text.split_once('-').ok_or(())?;
        Some(Span(
            start.parse().map_err(drop)?,
            end.parse().map_err(drop)?,
        ))
        .filter(|span| !span.is_empty())
        .ok_or(())
    }
}

/// What a click does: it sets these parameters of the view. An empty value removes one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link(pub Vec<(String, String)>);

impl Link {
    pub fn to(key: &str, value: impl Display) -> Self {
        Self::default().and(key, value)
    }

    #[must_use]
    pub fn and(mut self, key: &str, value: impl Display) -> Self {
        self.0.push((key.to_owned(), value.to_string()));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The tab, the selection, the filters and every control's value, by URL parameter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View(BTreeMap<String, String>);

impl View {
    /// Reads a URL fragment, without its `#`.
    pub fn from_fragment(fragment: &str) -> Result<Self, String> {
        let mut view = Self::default();
        for (key, value) in form_urlencoded::parse(fragment.as_bytes()) {
            match view.0.get_mut(&*key) {
                // `url` repeats; a line break is in no URL.
                Some(urls) if key == "url" => *urls = format!("{urls}\n{value}"),
                _ => view.set(&key, value),
            }
        }
        match view.0.remove("v").map(|version| version.parse::<u32>()) {
            None | Some(Ok(..=VERSION)) => Ok(view),
            Some(_) => Err("This link was made by a newer auxscope. Open it in an up-to-date copy of the viewer.".to_owned()),
        }
    }

    pub fn to_fragment(&self) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let mut fragment = form_urlencoded::Serializer::new(format!("v={VERSION}"));
        for (key, value) in &self.0 {
            match key.as_str() {
                "url" => fragment.extend_pairs(value.lines().map(|url| (key, url))),
                _ => fragment.append_pair(key, value),
            };
        }
        fragment.finish()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// A parameter that does not parse counts as absent.
    pub fn parse<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    /// A parameter in hexadecimal, with or without `0x`.
    pub fn hex(&self, key: &str) -> Option<u64> {
        u64::from_str_radix(self.get(key)?.trim_start_matches("0x"), 16).ok()
    }

    /// An empty value removes the parameter.
    pub fn set(&mut self, key: &str, value: impl Display) {
        match value.to_string() {
            value if value.is_empty() => self.0.remove(key),
            value => self.0.insert(key.to_owned(), value),
        };
    }

    #[must_use]
    pub fn with(&self, key: &str, value: impl Display) -> Self {
        self.follow(&Link::to(key, value))
    }

    #[must_use]
    pub fn follow(&self, link: &Link) -> Self {
        let mut view = self.clone();
        for (key, value) in &link.0 {
            view.set(key, value);
        }
        view
    }

    /// The link that leads from this view to `other`.
    pub fn link_to(&self, other: &Self) -> Link {
        let removed = self.iter().filter(|(key, _)| other.get(key).is_none());
        let set = other
            .iter()
            .filter(|&(key, value)| self.get(key) != Some(value));
        let changes = removed.map(|(key, _)| (key, "")).chain(set);
        changes.fold(Link::default(), |link, (key, value)| link.and(key, value))
    }

    /// Each key with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    /// The parameters whose key passes `keep`.
    #[must_use]
    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(key, _)| keep(key))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
        )
    }

    /// The selected time range, which applies to every tab.
    pub fn selection(&self) -> Option<Span> {
        self.parse("time")
    }

    /// The part of `whole` that the timeline shows.
    pub fn zoom(&self, whole: Span) -> Span {
        self.parse::<Span>("zoom")
            .and_then(|zoom| zoom.within(whole))
            .unwrap_or(whole)
    }
}
