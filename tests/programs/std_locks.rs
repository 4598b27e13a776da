// Threads that wait for ever on each of Rust's std locks, which main holds.
use std::sync::{Condvar, Mutex, RwLock};
use std::thread;

static ACCOUNTS: Mutex<u32> = Mutex::new(0);
static ROUTES: RwLock<u32> = RwLock::new(0);
static QUEUE: Mutex<u32> = Mutex::new(0);
static FILLED: Condvar = Condvar::new();

#[inline(never)]
fn deposit() {
    *ACCOUNTS.lock().unwrap() += 1;
}

#[inline(never)]
fn reroute() {
    *ROUTES.write().unwrap() += 1;
}

#[inline(never)]
fn take_job() {
    let _queue = FILLED.wait_while(QUEUE.lock().unwrap(), |jobs| *jobs == 0);
}

fn main() {
    let _accounts = ACCOUNTS.lock().unwrap();
    let _routes = ROUTES.read().unwrap();
    let jobs: [(&str, fn()); 3] = [("teller", deposit), ("router", reroute), ("idler", take_job)];

    for (name, job) in jobs {
        thread::Builder::new().name(name.into()).spawn(job).unwrap();
    }
    loop {
        thread::park();
    }
}
