C A dummy of another ENTRY must not be read.
      subroutine s(n, a, idx)
      real a(n)
      integer idx(2)
      logical sw
      sw = .true.
      goto 5
      entry s2(n, a)
      sw = .false.
    5 do 10 i = 1, n ! host
        if (sw) a(i) = idx(1) + i/idx(2)
        if (sw) then
          k = idx(1)
          a(i) = a(i) + k
        end if
        a(i) = a(i) + 1
   10 continue
      end
      real a(10000)
      a = 0 ! device
      call s2(10000, a)
      print *, a(1)
      end
