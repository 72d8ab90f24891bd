//! One open of the control file: the call that is being written, and the answer that is being read.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::tickets::Ticket;
use crate::fs::saved::{Parts, Ref};
use crate::{Kind, Result};

const MAX_CALL_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Exchange {
    pub(super) call: Vec<u8>,
    /// Lasts, since the kernel turns the first refusal into a short write.
    is_overrun: bool,
    pub(super) answer: Bytes,
    /// The last ticket issued here.
    pub(super) ticket: Option<Arc<Ticket>>,
}

impl Exchange {
    pub fn receive(&mut self, data: &[u8]) -> Result<()> {
        self.is_overrun |= self.call.len() + data.len() > MAX_CALL_BYTES;
        if self.is_overrun {
            self.call.clear();
            return Err(Kind::TooLarge.because("a call is at most 1 MiB"));
        }
        self.call.extend_from_slice(data);
        Ok(())
    }

    pub fn save(&self, parts: &mut Parts) -> SavedExchange {
        SavedExchange {
            call: self.call.clone(),
            is_overrun: self.is_overrun,
            answer: self.answer.to_vec(),
            ticket: self.ticket.as_ref().map(|ticket| parts.tickets.add(ticket)),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct SavedExchange {
    call: Vec<u8>,
    is_overrun: bool,
    answer: Vec<u8>,
    ticket: Option<Ref>,
}

impl SavedExchange {
    pub fn restore(self, parts: &Parts) -> Exchange {
        let ticket = self.ticket.and_then(|ticket| parts.tickets.get(ticket));
        Exchange {
            call: self.call,
            is_overrun: self.is_overrun,
            answer: self.answer.into(),
            ticket,
        }
    }
}
