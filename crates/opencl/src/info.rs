use bytemuck::Pod;
use opencl_sys::cl_bool;
use smallvec::SmallVec;

/// The answer to a `clGet*Info` query, as C lays it out.
pub struct Info(SmallVec<[u8; 32]>);

impl Info {
    pub fn of<T: Pod>(value: T) -> Self {
        Self::list(&[value])
    }

    pub fn list<T: Pod>(values: &[T]) -> Self {
        Self(bytemuck::cast_slice(values).into())
    }

    pub fn flag(value: bool) -> Self {
        Self::of(cl_bool::from(value))
    }

    pub fn text(text: impl AsRef<[u8]>) -> Self {
        let mut info = Self::list(text.as_ref());
        info.0.push(0);
        info
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}
