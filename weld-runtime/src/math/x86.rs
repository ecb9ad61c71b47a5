//! The registers of AVX2 and AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::precision::{Precision, Table};
use super::register::Register;

/// Each method is given as an expression, or as the instruction for two floats or two integers.
macro_rules! methods {
    (
        lanes: $lane:ty;
        floats: $($float_method:ident $float:ident),*;
        integers as $integers:ty: $($integer_method:ident $integer:ident),*;
        $(fn $method:ident($($params:tt)*) -> $result:ty = $body:expr;)*
    ) => {
        const LANE_BITS: u64 = 8 * size_of::<$lane>() as u64;

        methods!(fn zip_lanes(
            self, other: Self, combine: impl Fn(f64, f64) -> f64 + Copy
        ) -> Self = {
            type Lanes = [$lane; size_of::<$integers>() / size_of::<$lane>()];
            let [left, right] = transmute::<[Self; 2], [Lanes; 2]>([self, other]);
            let lane = |lane: usize| combine(left[lane].into(), right[lane].into()) as $lane;
            transmute::<Lanes, Self>(std::array::from_fn(lane))
        });
        $(methods!(fn $float_method(self, other: Self) -> Self = $float(self, other));)*
        $(methods!(fn $integer_method(self, other: Self) -> Self = {
            let [left, right] = transmute::<[Self; 2], [$integers; 2]>([self, other]);
            transmute::<$integers, Self>($integer(left, right))
        });)*
        $(methods!(fn $method($($params)*) -> $result = $body);)*
    };
    (fn $method:ident($($params:tt)*) -> $result:ty = $body:expr) => {
        #[inline(always)]
        #[allow(unused_unsafe)]
        fn $method($($params)*) -> $result {
            // SAFETY: the CPU has these instructions, as `Register` explains. Loads stay in their
            // table, and any bits are a valid register.
            unsafe { $body }
        }
    };
}

impl Register for __m512d {
    const PRECISION: &'static Precision = &Precision::F64;
    type Mask = __mmask8;

    methods! {
        lanes: f64;
        floats: add _mm512_add_pd, sub _mm512_sub_pd, mul _mm512_mul_pd, div _mm512_div_pd,
            min _mm512_min_pd, max _mm512_max_pd, and _mm512_and_pd, or _mm512_or_pd,
            xor _mm512_xor_pd;
        integers as __m512i: add_bits _mm512_add_epi64, sub_bits _mm512_sub_epi64,
            shift_left _mm512_sllv_epi64, shift_right _mm512_srlv_epi64;
        fn splat(value: f64) -> Self = _mm512_set1_pd(value);
        fn splat_bits(bits: u64) -> Self = _mm512_set1_pd(f64::from_bits(bits));
        fn sqrt(self) -> Self = _mm512_sqrt_pd(self);
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            _mm512_fmadd_pd(self, factor, addend);
        fn look_up(self, table: &Table) -> Self = {
            _mm512_permutexvar_pd(_mm512_castpd_si512(self), _mm512_loadu_pd(table.as_ptr()))
        };
        fn below(self, other: Self) -> Self::Mask = _mm512_cmp_pd_mask::<_CMP_LT_OQ>(self, other);
        fn equals(self, other: Self) -> Self::Mask = _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(self, other);
        fn has_sign(self) -> Self::Mask = _mm512_movepi64_mask(_mm512_castpd_si512(self));
        fn pick(mask: Self::Mask, yes: Self, no: Self) -> Self =
            _mm512_mask_blend_pd(mask, no, yes);
        fn any(mask: Self::Mask) -> bool = mask != 0;
    }
}

impl Register for __m512 {
    const PRECISION: &'static Precision = &Precision::F32;
    type Mask = __mmask16;

    methods! {
        lanes: f32;
        floats: add _mm512_add_ps, sub _mm512_sub_ps, mul _mm512_mul_ps, div _mm512_div_ps,
            min _mm512_min_ps, max _mm512_max_ps, and _mm512_and_ps, or _mm512_or_ps,
            xor _mm512_xor_ps;
        integers as __m512i: add_bits _mm512_add_epi32, sub_bits _mm512_sub_epi32,
            shift_left _mm512_sllv_epi32, shift_right _mm512_srlv_epi32;
        fn splat(value: f64) -> Self = _mm512_set1_ps(value as f32);
        fn splat_bits(bits: u64) -> Self = _mm512_set1_ps(f32::from_bits(bits as u32));
        fn sqrt(self) -> Self = _mm512_sqrt_ps(self);
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            _mm512_fmadd_ps(self, factor, addend);
        fn look_up(self, table: &Table) -> Self = {
            let entries = _mm512_cvtpd_ps(_mm512_loadu_pd(table.as_ptr()));
            _mm512_permutexvar_ps(_mm512_castps_si512(self), _mm512_broadcast_f32x8(entries))
        };
        fn below(self, other: Self) -> Self::Mask = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self, other);
        fn equals(self, other: Self) -> Self::Mask = _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(self, other);
        fn has_sign(self) -> Self::Mask = _mm512_movepi32_mask(_mm512_castps_si512(self));
        fn pick(mask: Self::Mask, yes: Self, no: Self) -> Self =
            _mm512_mask_blend_ps(mask, no, yes);
        fn any(mask: Self::Mask) -> bool = mask != 0;
    }
}

impl Register for __m256d {
    const PRECISION: &'static Precision = &Precision::F64;
    type Mask = Self;

    methods! {
        lanes: f64;
        floats: add _mm256_add_pd, sub _mm256_sub_pd, mul _mm256_mul_pd, div _mm256_div_pd,
            min _mm256_min_pd, max _mm256_max_pd, and _mm256_and_pd, or _mm256_or_pd,
            xor _mm256_xor_pd;
        integers as __m256i: add_bits _mm256_add_epi64, sub_bits _mm256_sub_epi64,
            shift_left _mm256_sllv_epi64, shift_right _mm256_srlv_epi64;
        fn splat(value: f64) -> Self = _mm256_set1_pd(value);
        fn splat_bits(bits: u64) -> Self = _mm256_set1_pd(f64::from_bits(bits));
        fn sqrt(self) -> Self = _mm256_sqrt_pd(self);
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            _mm256_fmadd_pd(self, factor, addend);
        fn look_up(self, table: &Table) -> Self = {
            let numbers = _mm256_castpd_si256(self.and(Self::splat_bits(7)));
            _mm256_i64gather_pd::<8>(table.as_ptr(), numbers)
        };
        fn below(self, other: Self) -> Self::Mask = _mm256_cmp_pd::<_CMP_LT_OQ>(self, other);
        fn equals(self, other: Self) -> Self::Mask = _mm256_cmp_pd::<_CMP_EQ_OQ>(self, other);
        fn has_sign(self) -> Self::Mask = self;
        fn pick(mask: Self::Mask, yes: Self, no: Self) -> Self = _mm256_blendv_pd(no, yes, mask);
        fn any(mask: Self::Mask) -> bool = _mm256_movemask_pd(mask) != 0;
    }
}

impl Register for __m256 {
    const PRECISION: &'static Precision = &Precision::F32;
    type Mask = Self;

    methods! {
        lanes: f32;
        floats: add _mm256_add_ps, sub _mm256_sub_ps, mul _mm256_mul_ps, div _mm256_div_ps,
            min _mm256_min_ps, max _mm256_max_ps, and _mm256_and_ps, or _mm256_or_ps,
            xor _mm256_xor_ps;
        integers as __m256i: add_bits _mm256_add_epi32, sub_bits _mm256_sub_epi32,
            shift_left _mm256_sllv_epi32, shift_right _mm256_srlv_epi32;
        fn splat(value: f64) -> Self = _mm256_set1_ps(value as f32);
        fn splat_bits(bits: u64) -> Self = _mm256_set1_ps(f32::from_bits(bits as u32));
        fn sqrt(self) -> Self = _mm256_sqrt_ps(self);
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            _mm256_fmadd_ps(self, factor, addend);
        fn look_up(self, table: &Table) -> Self = {
            let [low, high] = transmute::<Table, [__m256d; 2]>(*table);
            let entries = _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
            _mm256_permutevar8x32_ps(entries, _mm256_castps_si256(self))
        };
        fn below(self, other: Self) -> Self::Mask = _mm256_cmp_ps::<_CMP_LT_OQ>(self, other);
        fn equals(self, other: Self) -> Self::Mask = _mm256_cmp_ps::<_CMP_EQ_OQ>(self, other);
        fn has_sign(self) -> Self::Mask = self;
        fn pick(mask: Self::Mask, yes: Self, no: Self) -> Self = _mm256_blendv_ps(no, yes, mask);
        fn any(mask: Self::Mask) -> bool = _mm256_movemask_ps(mask) != 0;
    }
}
