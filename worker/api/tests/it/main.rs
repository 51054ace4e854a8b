//! The API as a user's program sees it.
