//! Numbers the waves of one phase on one node. A task that starts in a slot which the newest wave
//! has freed opens the next. It has all its work left, and must not slow those about to end.

pub struct Waves {
    newest: u32,
    has_freed_a_slot: bool,
}

impl Default for Waves {
    fn default() -> Self {
        Waves { newest: 1, has_freed_a_slot: false }
    }
}

impl Waves {
    pub fn join(&mut self) -> u32 {
        self.newest += u32::from(std::mem::take(&mut self.has_freed_a_slot));
        self.newest
    }

    pub fn leave(&mut self, wave: u32) {
        self.has_freed_a_slot |= wave == self.newest;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn those_who_replace_one_wave_form_the_next() {
        let mut waves = super::Waves::default();
        assert_eq!([waves.join(), waves.join()], [1, 1]);
        waves.leave(1);
        assert_eq!(waves.join(), 2);
        waves.leave(1);
        assert_eq!(waves.join(), 2);
        waves.leave(2);
        assert_eq!(waves.join(), 3);
    }
}
