//! What a variable is called, and what that means to the user.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::Formula;

/// It reads as the text that the IR prints, which may be empty and need not be unique. Plain text makes a pass's word.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name {
    text: SmolStr,
    meaning: Meaning,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Meaning {
    /// The user has never seen the text.
    #[default]
    None,
    /// The text is the source's.
    Source,
    /// The source has no name for it, and this is how to say it.
    Formula(Arc<Formula>),
}

impl Name {
    pub fn of_source(text: impl Into<SmolStr>) -> Name {
        Name { text: text.into(), meaning: Meaning::Source }
    }

    /// A pass's word, or no text, for something that formulas show as `formula`.
    pub fn meaning(text: impl Into<SmolStr>, formula: Formula) -> Name {
        Name { text: text.into(), meaning: Meaning::Formula(Arc::new(formula)) }
    }

    /// Empty unless the source has this name.
    pub fn in_source(&self) -> &str {
        if self.meaning == Meaning::Source { &self.text } else { "" }
    }

    pub fn has_meaning(&self) -> bool {
        self.meaning != Meaning::None
    }

    pub(crate) fn formula(&self) -> Option<Formula> {
        match &self.meaning {
            Meaning::None => None,
            Meaning::Source => Some(Formula::name(self.text.clone())),
            Meaning::Formula(formula) => Some(Formula::clone(formula)),
        }
    }

    /// Fills in what this lacks from another name of the same value. An exact formula replaces mere words.
    pub fn adopt(&mut self, other: Name) {
        let takes_text = self.text.is_empty() && !other.text.is_empty();
        let takes_meaning = match (&self.meaning, &other.meaning) {
            (_, Meaning::Source) => takes_text,
            (Meaning::None, _) => true,
            (Meaning::Formula(own), Meaning::Formula(other)) => !own.is_exact() && other.is_exact(),
            _ => false,
        };
        if takes_meaning {
            self.meaning = other.meaning;
        }
        if takes_text {
            self.text = other.text;
        }
    }
}

impl Deref for Name {
    type Target = SmolStr;

    fn deref(&self) -> &SmolStr {
        &self.text
    }
}

impl From<SmolStr> for Name {
    fn from(text: SmolStr) -> Name {
        Name { text, meaning: Meaning::None }
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Name {
        SmolStr::from(text).into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}
