! A scalar that no iteration sets is not stored: it may be a constant.
subroutine relax(n, u, check, err)
  integer n, i
  real u(n), err
  logical check
  do i = 1, n ! device
    u(i) = u(i) * 0.5
    if (check) err = max(err, u(i))
  end do
end
program p
  real u(10000)
  external relax
  procedure(), pointer :: q
  u = 1
  q => relax
  call q(10000, u, .false., 0.0)
  print *, u(1)
end
