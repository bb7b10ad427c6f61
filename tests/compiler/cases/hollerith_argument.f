C An exclamation mark in Hollerith text starts no comment.
      PROGRAM P
      REAL U(10000)
      U = 1 ! device
      Y = 0
      DO 40 K = 1, 10000 ! device
         Y = U(K)
   40 U(K) = Y + 1
      CALL SHOW(4HY!  , Y)
      END
      SUBROUTINE SHOW(H, Y)
      INTEGER H
      WRITE (*,'(A4,F9.1)') H, Y
      END
