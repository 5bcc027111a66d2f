use anyhow::Result;
use std::{env, sync::LazyLock, time::Duration};
use tokio::time::{Instant, sleep};

/// Only bounds a failure. No test passes or fails by how long something took within this.
static TIMEOUT: LazyLock<Duration> = LazyLock::new(|| {
    Duration::from_secs(
        env::var("MESH_TEST_TIMEOUT").ok().and_then(|seconds| seconds.parse().ok()).unwrap_or(150),
    )
});

/// Tries until `check` succeeds. The error is its last one.
pub async fn until<T>(what: &str, mut check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        match check().await {
            Ok(value) => return Ok(value),
            Err(error) if began.elapsed() > *TIMEOUT => {
                return Err(error.context(format!("never saw {what}")));
            }
            Err(_) => {
                sleep((began.elapsed() / 10).clamp(Duration::from_millis(120), Duration::from_millis(500)))
                    .await
            }
        }
    }
}

/// `ensure!` as the last expression of a check.
#[macro_export]
macro_rules! check {
    ($($condition:tt)*) => {{
        anyhow::ensure!($($condition)*);
        Ok(())
    }};
}
