//! The device's timestamps, as times since the first of them.

use std::time::Duration;

/// The counter behind the timestamps may have as few as 36 bits, and then wraps within hours.
pub(crate) struct Clock {
    /// Nanoseconds for each tick.
    period: f64,
    bits: u32,
    last: Option<u64>,
    elapsed: u64,
}

impl Clock {
    pub fn new(period: f32, bits: u32) -> Clock {
        Clock { period: period.into(), bits, last: None, elapsed: 0 }
    }

    /// Takes timestamps in the order in which they were written. A counter that power management has set back loses no
    /// time that has already been counted.
    pub fn read(&mut self, timestamp: u64) -> Duration {
        let (unused, last) = (64 - self.bits, self.last.replace(timestamp).unwrap_or(timestamp));
        let ticks = (timestamp.wrapping_sub(last) << unused).cast_signed() >> unused;
        self.elapsed += ticks.max(0).cast_unsigned();
        Duration::from_nanos((self.elapsed as f64 * self.period) as u64)
    }
}

#[test]
fn time_goes_on_when_the_counter_wraps_or_is_set_back() {
    let mut clock = Clock::new(2.5, 36);
    let times = [(1 << 36) - 4, 4, 2, 6].map(|timestamp| clock.read(timestamp).as_nanos());
    assert_eq!(times, [0, 20, 20, 30]);
}
