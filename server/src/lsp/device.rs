//! Finds out which device the options stand for, since lenses name it and notes use its limits.

use lens_ide::DeviceInfo;
use tokio::task::spawn_blocking;

use super::Server;

impl Server {
    /// Has the worker open the device, unless that has been tried or nothing may run. Tells whether that is news.
    pub(super) async fn find_device(&self) -> bool {
        // In a task of its own, so that it goes on if the request that needs it is cancelled.
        self.should_open_device() && tokio::spawn(self.clone().open_device()).await.is_ok()
    }

    fn should_open_device(&self) -> bool {
        self.options().trusted && self.state().current.workbench.device.is_none()
    }

    async fn open_device(self) {
        let mut worker = self.worker.clone().lock_owned().await;
        // Another task may have opened it while this one waited.
        if !self.should_open_device() {
            return;
        }
        let choice = self.options().device();
        let asked = choice.clone();
        let device = match spawn_blocking(move || worker.open(asked)).await {
            Ok(Ok(device)) => device,
            // A run will try again, and say what is wrong.
            _ => {
                DeviceInfo { name: choice.kind.to_string(), short_name: choice.kind.to_string(), ..Default::default() }
            }
        };
        if self.options().device() == choice {
            self.update(|workbench| workbench.device = Some(device));
        }
    }
}
