//! Answers name lookups inside a loopback, for programs that ignore the proxy's variables.
//!
//! Each name gets a stand-in address, by which Belay knows the name when the program connects. No lookup leaves
//! the machine before its host is permitted, so none can carry data out.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::UdpSocket;

use crate::config::HostPort;

/// The start of a range that is set aside for testing networks.
const FIRST_STAND_IN: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const MOST_NAMES: usize = 60_000;

const HEADER_BYTES: usize = 12;
/// The type and class of a question for an IPv4 address.
const WANTS_ADDRESS: [u8; 4] = [0, 1, 0, 1];
const NO_SUCH_NAME: u8 = 3;

#[derive(Default)]
pub struct Names {
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    in_order: Vec<String>,
    places: HashMap<String, u32>,
}

impl Names {
    pub async fn serve(self: Arc<Self>, socket: UdpSocket) {
        let mut query = [0; 1500];
        while let Ok((length, asker)) = socket.recv_from(&mut query).await {
            if let Some(reply) = self.reply(&query[..length]) {
                let _ = socket.send_to(&reply, asker).await;
            }
        }
    }

    pub fn name_at(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else { return None };
        let place = address.to_bits().checked_sub(FIRST_STAND_IN.to_bits())?;
        self.known.lock().in_order.get(place as usize).cloned()
    }

    fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        let host = HostPort::new(name, 1)?;
        if host.is_loopback() {
            return Some(Ipv4Addr::LOCALHOST);
        }
        let name = host.host();
        // Programs look up the machine's own name to find an address at which to listen.
        let is_own = rustix::system::uname().nodename().to_bytes().eq_ignore_ascii_case(name.as_bytes());
        if is_own || matches!(name.rsplit('.').next(), Some("invalid" | "arpa")) {
            return None;
        }
        let mut known = self.known.lock();
        if !known.places.contains_key(name) && known.in_order.len() < MOST_NAMES {
            let place = known.in_order.len() as u32;
            known.places.insert(name.into(), place);
            known.in_order.push(name.into());
        }
        Some(Ipv4Addr::from_bits(FIRST_STAND_IN.to_bits() + known.places.get(name)?))
    }

    /// The reply repeats the query's id and its one question.
    pub fn reply(&self, query: &[u8]) -> Option<Vec<u8>> {
        let mut labels = Vec::new();
        let mut at = HEADER_BYTES;
        while let length @ 1.. = usize::from(*query.get(at)?) {
            labels.push(String::from_utf8_lossy(query.get(at + 1..at + 1 + length)?));
            at += 1 + length;
        }
        let wants_address = query.get(at + 1..at + 5)? == WANTS_ADDRESS;
        let question = &query[HEADER_BYTES..at + 5];
        let address = self.address_of(&labels.join("."));
        let status = if address.is_some() { 0 } else { NO_SUCH_NAME };
        let answer = address.filter(|_| wants_address);

        let mut reply = query[..2].to_vec();
        // A response, from a server that recurses; then the counts of questions, answers and other records.
        reply.extend([0x81, 0x80 | status, 0, 1, 0, u8::from(answer.is_some()), 0, 0, 0, 0]);
        reply.extend(question);
        if let Some(address) = answer {
            let name_in_question = [0xc0, HEADER_BYTES as u8];
            let seconds_to_keep = 60_u32;
            reply.extend(name_in_question);
            reply.extend(WANTS_ADDRESS);
            reply.extend(seconds_to_keep.to_be_bytes());
            reply.extend(4_u16.to_be_bytes());
            reply.extend(address.octets());
        }
        Some(reply)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(name: &str, kind: u8) -> Vec<u8> {
        let mut query = vec![7, 9, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
        for label in name.split('.') {
            query.push(label.len() as u8);
            query.extend(label.bytes());
        }
        query.extend([0, 0, kind, 0, 1]);
        query
    }

    #[test]
    fn a_name_keeps_its_stand_in_and_is_known_by_it() {
        let names = Names::default();
        let address = |name| IpAddr::from(*names.reply(&query(name, 1)).unwrap().last_chunk::<4>().unwrap());
        let first = address("db.example");
        assert_ne!(address("other.example"), first);
        assert_eq!(address("DB.example"), first);
        assert_eq!(names.name_at(first).unwrap(), "db.example");
        assert_eq!(names.name_at("198.18.9.9".parse().unwrap()), None);
        assert_eq!(address("app.localhost"), Ipv4Addr::LOCALHOST);
    }

    #[test]
    fn other_questions_get_no_address_and_a_cut_one_no_reply() {
        let names = Names::default();
        let status_and_answers = |name, kind| names.reply(&query(name, kind)).map(|reply| (reply[3] & 15, reply[7]));
        assert_eq!(status_and_answers("db.example", 28), Some((0, 0)));
        assert_eq!(status_and_answers("db.invalid", 1), Some((NO_SUCH_NAME, 0)));
        assert_eq!(status_and_answers("a b.example", 1), Some((NO_SUCH_NAME, 0)));
        let whole = query("db.example", 1);
        assert!((0..whole.len()).all(|length| names.reply(&whole[..length]).is_none()));
    }
}
