// "cycle": two threads each initialise one value from the other's.
// "nested" is healthy: inside one Once, main waits for another that a slow thread is running.
use std::sync::{Barrier, Once, OnceLock};
use std::{env, thread};

static SETUP: Once = Once::new();
static CONFIG: OnceLock<u32> = OnceLock::new();

fn main() {
    let has_cycle = env::args().any(|argument| argument == "cycle");
    let both_inside = Barrier::new(2);
    let load_config = || {
        both_inside.wait();
        if has_cycle {
            SETUP.call_once(|| {});
        }
        loop {
            thread::park();
        }
    };

    thread::scope(|scope| {
        let loader = thread::Builder::new().name("loader".into());

        loader.spawn_scoped(scope, || CONFIG.get_or_init(load_config)).unwrap();
        SETUP.call_once(|| {
            both_inside.wait();
            CONFIG.get_or_init(|| 1);
        });
    });
}
