//! Copies the history to its store, every few seconds and at the end. No call waits for the disk.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use crate::cluster::Cluster;
use crate::history::Store;

const INTERVAL: Duration = Duration::from_secs(2);

pub struct Archivist {
    cluster: Arc<RwLock<Cluster>>,
    store: Mutex<Store>,
    /// Empty unless the last attempt has failed.
    fault: Mutex<String>,
}

impl Archivist {
    pub fn start(store: Store, cluster: &Arc<RwLock<Cluster>>) -> Arc<Self> {
        let (cluster, fault) = (cluster.clone(), Mutex::default());
        let archivist = Arc::new(Archivist { cluster, store: store.into(), fault });
        let own = archivist.clone();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(INTERVAL);
                own.save(&mut own.store.lock());
            }
        });
        archivist
    }

    fn save(&self, store: &mut Store) {
        for file in std::mem::take(&mut store.damaged) {
            tracing::warn!("the history goes on without a file, which you may delete: {file}");
        }
        let changes = store.changes(&self.cluster.read().history);
        let fault = store.write(changes).err().map(|error| error.to_string()).unwrap_or_default();
        if std::mem::replace(&mut *self.fault.lock(), fault.clone()) != fault && !fault.is_empty() {
            tracing::warn!("cannot store the history, and will go on trying: {fault}");
        }
    }

    pub fn fault(&self) -> String {
        self.fault.lock().clone()
    }

    /// Saves what has come since the last time.
    pub fn finish(&self) {
        self.cluster.write().history.samples.close_sample(crate::epoch_millis());
        if let Some(mut store) = self.store.try_lock_for(INTERVAL) {
            self.save(&mut store);
        }
    }
}
