//! Both devices refuse a range that is not inside a live block, and leave their memory as it was.

use lens_multicore::Cpu;
use lens_runtime::{Device, Position};
use lens_vulkan::{Vulkan, Wanted};

#[test]
fn the_cpu_checks_every_range() {
    check(&mut Cpu::open().expect("the CPU device"));
}

#[test]
fn vulkan_checks_every_range() {
    check(&mut Vulkan::open(Wanted::Any).expect("a Vulkan device"));
}

fn check(device: &mut dyn Device) {
    let [block, freed] = [32; 2].map(|bytes| device.allocate(bytes).unwrap());
    // SAFETY: no work has been asked for.
    unsafe { device.free(freed) };
    let at = |block, offset| Position { block, offset };
    device.write(at(block, 0), &[7; 32]).unwrap();

    for outside in [at(block, 17), at(block, 32), at(block, u64::MAX), at(block + 16, 0), at(freed, 0), at(16, 0)] {
        assert!(device.write(outside, &[1; 16]).is_err(), "{outside:?}");
        assert!(device.copy(outside, at(block, 0), 16).is_err(), "{outside:?}");
        assert!(device.copy(at(block, 0), outside, 16).is_err(), "{outside:?}");
        assert!(device.finish(&mut [(outside, &mut [0; 16])]).is_err(), "{outside:?}");
    }
    for (block, bytes) in [(block, 48), (block, 3), (block, 0), (freed, 16)] {
        assert!(device.clear(block, bytes).is_err(), "{bytes} bytes");
    }
    assert!(device.copy(at(block, 15), at(block, 0), 16).is_err());

    device.clear(block, 16).unwrap();
    device.copy(at(block, 24), at(block, 0), 8).unwrap();
    let mut contents = [[9; 8]; 4];
    device.finish(&mut [(at(block, 0), contents.as_flattened_mut())]).unwrap();
    assert_eq!(contents, [[0; 8], [0; 8], [7; 8], [0; 8]]);
}
