use std::fmt;

/// Named columns of equal length, as they were found: unscaled, with gaps and text.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table {
    /// The columns, in their file's order.
    pub columns: Vec<Column>,
}

/// One column of a [`Table`].
#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    /// The header's text.
    pub name: String,
    /// One value for each row.
    pub values: Values,
}

/// The values of a column.
#[derive(Debug, Clone, PartialEq)]
pub enum Values {
    /// Numbers; NaN marks a missing one.
    Numbers(Vec<f64>),
    /// Text; `None` marks a missing value.
    Text(Texts),
}

impl Table {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.values.rows())
    }
}

impl Values {
    /// The number of values, missing ones included.
    pub fn rows(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Text(texts) => texts.rows(),
        }
    }
}

/// The cells of a column of text, which take four bytes each where they [`repeat`](Self::repeat).
///
/// ```
/// let mut wards = unbraid::Texts::from_iter([Some("east"), None]);
/// wards.repeat(0);
/// assert!(wards.iter().eq([Some("east"), None, Some("east")]));
/// ```
#[derive(Clone, Default)]
pub struct Texts {
    /// Words end to end, and where each ends.
    words: String,
    ends: Vec<usize>,
    /// Each row's word, counted from one; zero is a missing value.
    cells: Vec<u32>,
}

impl Texts {
    /// The number of cells.
    pub fn rows(&self) -> usize {
        self.cells.len()
    }

    /// The text in a row, or `None` if it is missing. Panics beyond the last row.
    pub fn cell(&self, row: usize) -> Option<&str> {
        let word = (self.cells[row] as usize).checked_sub(1)?;
        let start = word.checked_sub(1).map_or(0, |before| self.ends[before]);
        Some(&self.words[start..self.ends[word]])
    }

    /// Every cell in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> + Clone {
        (0..self.rows()).map(|row| self.cell(row))
    }

    /// Adds a cell.
    pub fn push(&mut self, text: Option<&str>) {
        let word = text.map_or(0, |text| {
            self.words.push_str(text);
            self.ends.push(self.words.len());
            self.count()
        });
        self.cells.push(word);
    }

    /// Adds a cell like that in `row`.
    #[inline]
    pub fn repeat(&mut self, row: usize) {
        self.cells.push(self.cells[row]);
    }

    /// Moves the cells of `other` to the end.
    pub fn append(&mut self, other: &mut Self) {
        let (words, bytes) = (self.count(), self.words.len());
        self.words.push_str(&other.words);
        other.words.clear();
        self.ends.extend(other.ends.drain(..).map(|end| end + bytes));
        self.count();
        self.cells.extend(other.cells.drain(..).map(|word| word + words * u32::from(word > 0)));
    }

    fn count(&self) -> u32 {
        self.ends.len().try_into().expect("a column holds fewer than 2³² words")
    }
}

impl<S: AsRef<str>> FromIterator<Option<S>> for Texts {
    fn from_iter<I: IntoIterator<Item = Option<S>>>(cells: I) -> Self {
        let mut texts = Self::default();
        cells.into_iter().for_each(|cell| texts.push(cell.as_ref().map(S::as_ref)));
        texts
    }
}

impl From<Vec<Option<String>>> for Texts {
    fn from(cells: Vec<Option<String>>) -> Self {
        cells.into_iter().collect()
    }
}

impl PartialEq for Texts {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Texts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}
