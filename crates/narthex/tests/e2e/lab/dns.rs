use std::collections::HashMap;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::{Arc, Mutex};
use std::thread;

/// The name server of `resolv.conf`. It knows A records, each valid for a second.
#[derive(Clone, Default)]
pub(crate) struct Dns(Arc<Mutex<HashMap<String, Option<Ipv4Addr>>>>);

impl Dns {
    pub(crate) fn start() -> Self {
        let dns = Self::default();
        let socket = UdpSocket::bind("10.240.0.53:53").unwrap();
        let serving = dns.clone();
        thread::spawn(move || {
            let mut query = [0; 1500];
            while let Ok((_, asker)) = socket.recv_from(&mut query) {
                socket.send_to(&serving.answer(&query), asker).unwrap();
            }
        });
        dns
    }

    pub(crate) fn set(&self, name: &str, ip: &str) {
        self.0.lock().unwrap().insert(name.into(), Some(ip.parse().unwrap()));
    }

    /// From now on the query for this name's A record gets SERVFAIL, and no other does.
    pub(crate) fn fail(&self, name: &str) {
        self.0.lock().unwrap().insert(name.into(), None);
    }

    pub(crate) fn remove(&self, name: &str) {
        self.0.lock().unwrap().remove(name);
    }

    /// Builds the response in the format of RFC 1035, section 4.1.
    fn answer(&self, query: &[u8]) -> Vec<u8> {
        let mut labels = Vec::new();
        let mut at = 12;
        while let length @ 1.. = usize::from(query[at]) {
            labels.push(String::from_utf8_lossy(&query[at + 1..][..length]).to_lowercase());
            at += 1 + length;
        }
        let address = self.0.lock().unwrap().get(&labels.join(".")).copied();
        let asks_for_a = query[at + 1..at + 3] == [0, 1];
        let record = if asks_for_a { address.flatten() } else { None };
        let code = match address {
            Some(None) if asks_for_a => 0x82,
            Some(_) => 0x80,
            None => 0x83,
        };
        let header = [query[0], query[1], 0x81, code, 0, 1, 0, record.is_some().into(), 0, 0, 0, 0];
        let record =
            record.map(|ip| [&[0xC0, 12, 0, 1, 0, 1, 0, 0, 0, 1, 0, 4][..], &ip.octets()].concat());
        [&header, &query[12..at + 5], &record.unwrap_or_default()].concat()
    }
}
