<?xml version="1.0" encoding="utf-8"?>
<testsuites tests="23" failures="0" errors="0" time="0.012">
<testsuite name="opgrid" tests="23" failures="0" errors="0" time="0.012" skipped="0">
<testcase classname="litert-reference.expm1" name="expm1/16x8/random/shape=2x3x17" time="0.00281"></testcase>
<testcase classname="litert-reference.expm1" name="expm1/int8_io/random/octaves=-1,shape=1031" time="0.00065"></testcase>
<testcase classname="litert-reference.expm1" name="expm1/float/random/shape=2x1x2x1x3x5,span=clear" time="0.00051"></testcase>
<testcase classname="litert-reference.local_response_norm" name="local_response_norm/float/random/radius=20,shape=1x2x3x17" time="0.00045"></testcase>
<testcase classname="litert-reference.local_response_norm" name="local_response_norm/float/edges/beta=2.0,shape=3x2x4x3" time="0.00041"></testcase>
<testcase classname="litert-reference.mean" name="mean/int8_io/edges/axis=1,shape=2x3x4x5" time="0.00040"></testcase>
<testcase classname="litert-reference.mean" name="mean/float/random/axis=-3,shape=2x3x33" time="0.00056"></testcase>
<testcase classname="litert-reference.mean" name="mean/int8_io/random/axis=2x1,keepdims=true,shape=1x3x2x67" time="0.00041"></testcase>
<testcase classname="litert-reference.mean" name="mean/float/edges/axis=-2,dtype=int64,shape=4x3x17" time="0.00040"></testcase>
<testcase classname="litert-reference.mean" name="mean/float/edges/axis=-2,axis_kind=runtime,keepdims=true,shape=4x3x17" time="0.00033"></testcase>
<testcase classname="litert-reference.mean" name="mean/float/edges/axis=scalar,axis_kind=runtime,dtype=int32,shape=3x17" time="0.00036"></testcase>
<testcase classname="litert-reference.random_uniform" name="random_uniform/float/random/seeds=1x0,shape=1021" time="0.00084"></testcase>
<testcase classname="litert-reference.static_hashtable" name="static_hashtable/float/random/shape=3x17,size=5,types=int64_string,use=find" time="0.00053"></testcase>
<testcase classname="litert-reference.static_hashtable" name="static_hashtable/float/random/shape=4,size=1,size_shape=1,types=string_int64,use=size" time="0.00040"></testcase>
<testcase classname="litert-reference.topk" name="topk/int8_io/random/k=32,shape=67" time="0.00032"></testcase>
<testcase classname="litert-reference.topk" name="topk/float/random/k=32,shape=2x3x33" time="0.00036"></testcase>
<testcase classname="litert-reference.topk" name="topk/float/edges/dtype=int64,k=2,shape=2x1x3x2x3x2" time="0.00035"></testcase>
<testcase classname="litert-reference.topk" name="topk/int8_io/edges/calibration=one_sided,k=20,shape=3x33" time="0.00029"></testcase>
<testcase classname="litert-reference.topk" name="topk/float/random/k=9,pattern=negative,shape=3x35" time="0.00035"></testcase>
<testcase classname="litert-reference.topk" name="topk/float/edges/dtype=int32,index=int16,k=40,shape=2x523" time="0.00029"></testcase>
<testcase classname="litert-reference.topk" name="topk/float/edges/index=int16,k=3,k_kind=runtime,k_type=int16,shape=4x17" time="0.00041"></testcase>
<testcase classname="litert-reference.while" name="while/float/random/dtype=float32,iterations=2,shape=nonex3,start=filled" time="0.00057"></testcase>
<testcase classname="litert-reference.while" name="while/float/edges/dtype=int32,iterations=2,shape=nonex3,start=filled" time="0.00048"></testcase>
</testsuite>
</testsuites>
