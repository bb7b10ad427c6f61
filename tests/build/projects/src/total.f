      REAL FUNCTION TOTAL(A, N)
      DIMENSION A(N)
      S = 0
      DO 10 I = 1, N
        S = S + A(I)
   10 CONTINUE
      TOTAL = S
      END
