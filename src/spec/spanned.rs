//! A value with its place in the scenario file.

use std::ops::{Deref, DerefMut, Range};

use serde::{Deserialize, Serialize};

/// A value that remembers where the file has it, so that an error can point there.
///
/// It dereferences to the value, and `value.into()` makes one. Two are equal if their values are.
/// An edit need not keep the place true, as compiling finds the places again.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Spanned<T> {
    inner: toml::Spanned<T>,
}

impl<T> Spanned<T> {
    pub(crate) fn new(span: Range<usize>, value: T) -> Self {
        Self {
            inner: toml::Spanned::new(span, value),
        }
    }

    /// Gives the bytes of the file that the value was read from, or `0..0` if it was not read.
    pub(crate) fn span(&self) -> Range<usize> {
        self.inner.span()
    }

    /// Borrows the value.
    pub fn get_ref(&self) -> &T {
        self.inner.get_ref()
    }

    /// Borrows the value, to change it.
    pub fn get_mut(&mut self) -> &mut T {
        self.inner.get_mut()
    }

    /// Takes the value out.
    pub fn into_inner(self) -> T {
        self.inner.into_inner()
    }
}

impl<T> From<T> for Spanned<T> {
    fn from(value: T) -> Self {
        Self::new(0..0, value)
    }
}

impl<T: Default> Default for Spanned<T> {
    fn default() -> Self {
        T::default().into()
    }
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.get_ref()
    }
}

impl<T> DerefMut for Spanned<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.get_mut()
    }
}
