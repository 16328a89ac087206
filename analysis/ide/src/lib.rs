//! Hovers, actions, lenses and explorer views, as plain data.
