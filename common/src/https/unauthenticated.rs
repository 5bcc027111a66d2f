//! The connections that have not shown the token yet.
//!
//! Refusing a new connection would let any pod lock istiod out. So the address that has the most loses its oldest.

use super::limits::MAX_UNAUTHENTICATED;
use std::{
    cmp::Reverse,
    collections::{HashMap, VecDeque},
    net::IpAddr,
};
use tokio::sync::oneshot;

/// The oldest connection comes first.
#[derive(Default)]
pub struct Unauthenticated(VecDeque<(IpAddr, oneshot::Sender<()>)>);

/// Resolves when the connection has to make room. Dropping it frees the place.
pub type Place = oneshot::Receiver<()>;

impl Unauthenticated {
    pub fn add(&mut self, address: IpAddr) -> Place {
        self.0.retain(|(_, place)| !place.is_closed());
        if self.0.len() >= MAX_UNAUTHENTICATED
            && let Some(index) = self.oldest_of_busiest()
        {
            self.0.remove(index);
        }
        let (evict, place) = oneshot::channel();
        self.0.push_back((address, evict));
        place
    }

    fn oldest_of_busiest(&self) -> Option<usize> {
        let mut addresses = HashMap::new();
        for (index, (address, _)) in self.0.iter().enumerate() {
            addresses.entry(address).or_insert((0_usize, Reverse(index))).0 += 1;
        }
        addresses.into_values().max().map(|(_, Reverse(oldest))| oldest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::sync::oneshot::error::TryRecvError;

    #[test]
    fn the_busiest_address_loses_its_oldest_connections() {
        let (quiet, busy) = (IpAddr::from([192, 0, 2, 1]), IpAddr::from([192, 0, 2, 2]));
        let mut unauthenticated = Unauthenticated::default();
        let mut places = vec![unauthenticated.add(quiet)];
        drop(unauthenticated.add(quiet));
        places.extend((0..MAX_UNAUTHENTICATED).map(|_| unauthenticated.add(busy)));
        places.push(unauthenticated.add(quiet));
        let lost = (0..places.len()).filter(|index| places[*index].try_recv() == Err(TryRecvError::Closed));
        assert_eq!(Vec::from_iter(lost), [1, 2]);
    }
}
