package io.bobbin.yarn.tests;

import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;

/** {@code WordCount INPUT OUTPUT}: submits the job, and does not wait for it. */
public final class WordCount {
  private WordCount() {}

  public static void main(String[] args) throws Exception {
    org.apache.hadoop.mapreduce.Job job = org.apache.hadoop.mapreduce.Job.getInstance();
    job.setJarByClass(WordCount.class);
    job.setMapperClass(SignedMapper.class);
    job.setReducerClass(IntSumReducer.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(IntWritable.class);
    FileInputFormat.setInputPaths(job, args[0]);
    FileOutputFormat.setOutputPath(job, new org.apache.hadoop.fs.Path(args[1]));
    job.submit();
  }

  /** Leaves the name of its account in its log. */
  public static final class SignedMapper extends TokenCounterMapper {
    @Override
    protected void setup(Context context) {
      System.out.println("mapped by " + System.getProperty("user.name"));
    }
  }
}
