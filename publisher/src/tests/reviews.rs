use crate::review::{FROM_STRANGERS, MAX_WAITING, PER_ADDRESS, Reviewer, Token, Verdict};
use futures::FutureExt;
use parking_lot::Mutex;
use std::{net::IpAddr, sync::Arc, time::Duration};
use tokio::time::sleep;

/// The token `good` gets the verdict that is returned, and every other is unknown to the cluster.
fn reviewer() -> (Reviewer, Arc<Mutex<Verdict>>) {
    let verdict = Arc::new(Mutex::new(Verdict::Allowed));
    let on_good = verdict.clone();
    let ask = move |token: String| {
        std::future::ready(if token == "good" { *on_good.lock() } else { Verdict::Unauthenticated }).boxed()
    };
    (Reviewer::new(Box::new(ask)), verdict)
}

async fn code(reviewer: &Reviewer, token: &str, host: u8) -> u16 {
    let outcome = reviewer.check(&Token::new(token).unwrap(), IpAddr::from([192, 0, 2, host])).await;
    outcome.map_or_else(|refusal| refusal.code.as_u16(), |()| 200)
}

#[tokio::test(start_paused = true)]
async fn a_flood_costs_a_bounded_number_of_reviews_and_never_keeps_a_reader_out() {
    let (reviewer, _) = reviewer();
    assert_eq!(code(&reviewer, "good", 0).await, 200);
    for second in 0..60 {
        let before = reviewer.reviews.get();
        for attempt in 0..=255 {
            assert!(matches!(code(&reviewer, &format!("{second}-{attempt}"), attempt % 50).await, 401 | 429));
        }
        assert_eq!(code(&reviewer, "good", 0).await, 200);
        assert!(reviewer.reviews.get() - before <= u64::from(2 * FROM_STRANGERS + PER_ADDRESS) + 1);
        sleep(Duration::from_secs(1)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_verdict_is_remembered_briefly() {
    let (reviewer, verdict) = reviewer();
    for (next, expected) in
        [(Verdict::Forbidden, 403), (Verdict::Unknown, 503), (Verdict::Unauthenticated, 401)]
    {
        *verdict.lock() = Verdict::Allowed;
        sleep(Duration::from_secs(15)).await;
        assert_eq!(code(&reviewer, "good", 0).await, 200);
        *verdict.lock() = next;
        assert_eq!(code(&reviewer, "good", 0).await, 200);
        sleep(Duration::from_secs(15)).await;
        assert_eq!(code(&reviewer, "good", 0).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_that_began_first_does_not_keep_out_a_reader_that_is_new_to_the_replica() {
    let (reviewer, _) = reviewer();
    for second in 0..15 {
        sleep(Duration::from_secs(1)).await;
        for attempt in 0..=255 {
            code(&reviewer, &format!("{second}-{attempt}"), 1 + attempt % 50).await;
        }
    }
    assert_eq!(code(&reviewer, "good", 0).await, 200);
}

#[tokio::test]
async fn only_so_many_requests_wait_for_a_slow_review() {
    let reviewer = Reviewer::new(Box::new(|_| std::future::pending().boxed()));
    let mut requests: Vec<_> = (0..=MAX_WAITING).map(|_| code(&reviewer, "junk", 1).boxed()).collect();
    let answered: Vec<_> = requests.iter_mut().filter_map(|request| request.now_or_never()).collect();
    assert_eq!(answered, [429]);
}
