//! Markup that can only be built from literals and escaped values.

use std::fmt::{self, Display, Write};
use std::ops::AddAssign;

/// A piece of markup. Make one with [`html!`].
#[derive(Debug, Clone, Default)]
pub struct Html(String);

/// Formats markup, escaping each argument unless it is already [`Html`].
///
/// `concat!` turns off `format!`'s capture of variables, so no value can slip by unescaped.
macro_rules! html {
    ($template:literal $(, $value:expr)* $(,)?) => {
        $crate::report::html::Html::trusted(format!(
            concat!($template) $(, $crate::report::html::Escaped(&$value))*
        ))
    };
}
pub(super) use html;

impl Html {
    /// Markup from this program's own source.
    pub(super) fn trusted(markup: String) -> Self {
        Self(markup)
    }

    pub(super) fn into_string(self) -> String {
        self.0
    }
}

impl AddAssign for Html {
    fn add_assign(&mut self, other: Self) {
        self.0 += &other.0;
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(pieces: I) -> Self {
        Self(pieces.into_iter().map(Self::into_string).collect())
    }
}

/// A value as it may stand in an element or a quoted attribute.
pub(super) struct Escaped<'a, T: ?Sized>(pub &'a T);

impl<T: Content + ?Sized> Display for Escaped<'_, T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.write(out)
    }
}

pub(super) trait Content {
    fn write(&self, out: &mut fmt::Formatter) -> fmt::Result;
}

impl Content for Html {
    fn write(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl<T: Display + ?Sized> Content for T {
    fn write(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let text = match out.precision() {
            Some(digits) => format!("{self:.digits$}"),
            None => self.to_string(),
        };
        text.chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(out, "&#{};", u32::from(c)),
            _ => out.write_char(c),
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_is_escaped_once_and_numbers_keep_their_precision() {
        let inner = html!("<b>{}</b>", "<i>\"R&D\"");
        let outer = html!("<p>{} {:.1}</p>", inner, 2.345);
        assert_eq!(outer.into_string(), "<p><b>&#60;i&#62;&#34;R&#38;D&#34;</b> 2.3</p>");
    }
}
