! An implicit variable that a WRITE sets is the procedure's.
real a(10000)
character(20) s
a = 1 ! device
write(s, '(i3)', iostat=ios) sum(a) ! host
print *, ios
end
