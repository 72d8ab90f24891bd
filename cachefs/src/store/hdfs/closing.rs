//! Completing a file without the library's long pauses.
//!
//! The NameNode refuses to complete a file until a DataNode has reported its last block, which often
//! comes a moment after the first request. `hdfs-native` then sleeps for half a second. That first
//! request has committed the block, though, so the wait can be cut short and the request made again.

use std::time::Duration;

use hdfs_native::file::FileWriter;
use tokio::time::{sleep, timeout};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_LOOK_PAUSE: Duration = Duration::from_millis(40);

/// `is_committed` must be true only once the NameNode has the last block's final length; until then
/// the library may still be sending bytes. `is_complete` says whether the file is closed, whole.
pub async fn close<A, B>(
    writer: &mut FileWriter,
    is_committed: impl Fn() -> A,
    is_complete: B,
) -> hdfs_native::Result<()>
where
    A: Future<Output = bool>,
    B: Future<Output = bool>,
{
    let committed = async {
        let mut pause = FIRST_PAUSE;
        loop {
            sleep(pause).await;
            if is_committed().await {
                return;
            }
            pause = LONGEST_LOOK_PAUSE.min(pause * 2);
        }
    };
    tokio::select! {
        biased;
        closed = writer.close() => return closed,
        () = committed => {}
    }
    let mut pause = FIRST_PAUSE * 2;
    loop {
        match timeout(pause, writer.close()).await {
            // A request that was given up on may have succeeded.
            Ok(Err(error)) => return if is_complete.await { Ok(()) } else { Err(error) },
            Ok(Ok(())) => return Ok(()),
            Err(_) => pause *= 2,
        }
    }
}
