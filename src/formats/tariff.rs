//! What each quantity costs.
