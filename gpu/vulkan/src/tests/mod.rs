//! Hand-built kernels and host programs, run on a real driver. Every module also goes through `spirv-val`.

mod arithmetic;
mod compilers;
mod host;
mod kernels;
mod math;

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use lens_ir::{PrimOp, Scalar, Value};
use lens_kernels::code::{Function, Id, Kernel, Type};
use lens_kernels::{Array, Builder, Val};
use lens_runtime::{Device, Position};
use lens_spirv::Target;
use lens_syntax::Prim;
use vulkano::device::physical::PhysicalDevice;

use crate::Vulkan;
use crate::adapter::physical_devices;
use crate::probe::probe;
use crate::support::Support;

const BLOCK_SIZE: usize = 64;

struct Bench {
    device: Vulkan,
    target: Target,
    /// Changes each module before the driver gets it.
    tamper: fn(&mut Vec<u32>),
}

impl Bench {
    fn new() -> Bench {
        Bench::with(|_| {})
    }

    /// On a device that seems to be able to do less than it can.
    fn with(restrict: impl Fn(&mut Support)) -> Bench {
        let open = |physical: &Arc<PhysicalDevice>| {
            let mut support = Support::of(physical).ok()?;
            restrict(&mut support);
            let target = support.target.clone();
            let mut device = Vulkan::new(physical, support).unwrap();
            probe(&mut device).ok().map(|()| Bench { device, target, tamper: |_| {} })
        };
        physical_devices().unwrap().iter().find_map(open).expect("these tests need a Vulkan device")
    }

    /// Runs a kernel whose parameters are these arrays, and gives their contents afterwards.
    fn launch(
        &mut self,
        blocks: usize,
        mut arrays: Vec<Value>,
        body: impl for<'b> FnOnce(&'b Builder, &[Array<'b>]),
    ) -> Vec<Value> {
        let (function, _) = Function::build(&vec![Type::Block; arrays.len()], |b, params| {
            body(b, &params.iter().zip(&arrays).map(|(block, array)| block.elements(array.prim)).collect::<Vec<_>>());
            Vec::new()
        });
        let kernel = Arc::new(Kernel { function, constants: 1 });
        validate(&kernel, &self.target);
        let device = &mut self.device;
        let upload = |array: &Value| {
            let block = device.allocate(array.bytes.len().next_multiple_of(16) as u64).unwrap();
            device.write(Position { block, offset: 0 }, &array.bytes).unwrap();
            block
        };
        let addresses: Vec<_> = arrays.iter().map(upload).collect();
        // SAFETY: The kernel has just been validated.
        let compiled = unsafe { device.compile(&kernel, &[BLOCK_SIZE as i32]) }.unwrap();
        device.queue.pipelines.pending.iter_mut().for_each(self.tamper);
        // SAFETY: There is a block for each parameter, and the tests stay inside their arrays.
        unsafe { device.launch(compiled, blocks as u32, &addresses) }.unwrap();
        for (array, block) in arrays.iter_mut().zip(addresses) {
            device.finish(&mut [(Position { block, offset: 0 }, &mut array.bytes)]).unwrap();
            // SAFETY: The work is finished.
            unsafe { device.free(block) };
        }
        arrays
    }

    /// Applies each operation to the first operands of each row, in one kernel. Gives each operation's results.
    fn apply(&mut self, ops: &[PrimOp], rows: &[Vec<Scalar>]) -> Vec<Value> {
        let (arity, prim, blocks) = (rows[0].len(), rows[0][0].prim(), rows.len().div_ceil(BLOCK_SIZE));
        let padded = || rows.iter().cycle().take(blocks * BLOCK_SIZE);
        let operands = (0..arity).map(|column| array(padded().map(|row| row[column])));
        let results = ops.iter().map(|op| array(padded().map(|_| Scalar::zero(op.result(prim)))));
        let mut arrays = self.launch(blocks, operands.chain(results).collect(), |b, arrays| {
            let args: Vec<Val> = arrays[..arity].iter().map(|column| column.at(thread(b)).get()).collect();
            for (op, results) in ops.iter().zip(&arrays[arity..]) {
                results.at(thread(b)).set(b.prim(*op, &args[..op.arity()]));
            }
        });
        arrays.split_off(arity)
    }
}

fn validate(kernel: &Kernel, target: &Target) {
    let words = lens_spirv::compile(kernel, target).words;
    pipe(&words, Command::new("spirv-val").args(["--target-env", "vulkan1.3", "-"])).unwrap();
}

/// Gives a module to a tool. The result is its output, or else its complaint.
fn pipe(words: &[u32], tool: &mut Command) -> Result<String, String> {
    let started = tool.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = started.unwrap_or_else(|_| panic!("these tests need {:?} on the PATH", tool.get_program()));
    child.stdin.take().unwrap().write_all(bytemuck::cast_slice(words)).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

fn thread(b: &Builder) -> Val<'_> {
    b.id(Id::Block) * BLOCK_SIZE + b.id(Id::Lane)
}

fn array(elements: impl IntoIterator<Item = Scalar>) -> Value {
    let elements: Vec<Scalar> = elements.into_iter().collect();
    Value::from_scalars(elements[0].prim(), vec![elements.len() as u64], elements)
}

fn numbers(prim: Prim, values: impl IntoIterator<Item = i64>) -> Value {
    array(values.into_iter().map(|value| Scalar::from_int(prim, value.into())))
}

/// Vulkan lets a device take these for zero.
fn is_subnormal(value: Scalar) -> bool {
    value.prim().is_float() && value.float() != 0.0 && value.float().abs() < smallest_normal(value.prim())
}

fn smallest_normal(prim: Prim) -> f64 {
    match prim {
        Prim::F16 => 2f64.powi(-14),
        Prim::F32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    }
}
