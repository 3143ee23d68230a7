package io.bobbin.yarn.tests;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.Context;

/** {@code GatedSum BOX NAME=VALUE...}: a {@link Submission} that sums even and odd numbers. */
public final class GatedSum {
  private GatedSum() {}

  public static void main(String[] args) throws Exception {
    Path box = Paths.get(args[0]);
    Path input = Files.createDirectory(box.resolve("input"));
    Lab.write(input.resolve("first"), "1\n2\n3\n4\n5\n");
    Lab.write(input.resolve("second"), "6\n7\n8\n9\n10\n");
    org.apache.hadoop.mapreduce.Job job = org.apache.hadoop.mapreduce.Job.getInstance();
    Configuration conf = job.getConfiguration();
    conf.set("box", box.toString());
    conf.set("mapreduce.job.queuename", "low");
    conf.setInt("mapreduce.map.memory.mb", Submission.TASK_MB);
    conf.setInt("mapreduce.reduce.memory.mb", Submission.TASK_MB);
    conf.setInt("mapreduce.job.reduce.slowstart.completedmaps", 1);
    conf.setInt("mapreduce.client.completion.pollinterval", 200);
    Arrays.stream(args).skip(1).forEach(each -> conf.set(each.split("=")[0], each.split("=")[1]));
    job.setJarByClass(GatedSum.class);
    job.setMapperClass(ByParity.class);
    job.setReducerClass(Sum.class);
    job.setNumReduceTasks(2);
    job.setOutputKeyClass(IntWritable.class);
    job.setOutputValueClass(IntWritable.class);
    FileInputFormat.setInputPaths(job, input.toString());
    FileOutputFormat.setOutputPath(job, new org.apache.hadoop.fs.Path(box + "/output"));
    job.submit();
    awaitSuccess(job.getJobID().toString().replace("job", "application"));
    Lab.write(box.resolve("answer"), (Lab.read(box.resolve("output/part-r-00000"))
        + Lab.read(box.resolve("output/part-r-00001"))).replaceAll("\\s", " ").trim());
  }

  /** The job's own client would need a history server. */
  private static void awaitSuccess(String application) throws Exception {
    YarnClient yarn = YarnClient.createYarnClient();
    yarn.init(new YarnConfiguration());
    yarn.start();
    ApplicationReport report;
    do {
      Thread.sleep(200);
      report = yarn.getApplicationReport(ApplicationId.fromString(application));
    } while (report.getFinalApplicationStatus() == FinalApplicationStatus.UNDEFINED);
    Expect.equal("the outcome (" + report.getDiagnostics() + ")", FinalApplicationStatus.SUCCEEDED,
        report.getFinalApplicationStatus());
  }

  private static void pass(String stage, TaskAttemptContext task)
      throws IOException, InterruptedException {
    Path box = Paths.get(task.getConfiguration().get("box"));
    String line = stage + " " + task.getTaskAttemptID().getTaskID().getId() + "\n";
    Files.write(box.resolve("attempts"), line.getBytes(UTF_8), StandardOpenOption.APPEND);
    while (!Files.exists(box.resolve(stage))) {
      task.progress();
      Thread.sleep(100);
    }
  }

  /** Gives each number under its last bit. */
  public static final class ByParity extends Mapper<Object, Text, IntWritable, IntWritable> {
    @Override
    protected void setup(Context task) throws IOException, InterruptedException {
      pass("map", task);
    }

    @Override
    protected void map(Object key, Text line, Context task)
        throws IOException, InterruptedException {
      int number = Integer.parseInt(line.toString());
      task.write(new IntWritable(number % 2), new IntWritable(number));
    }
  }

  /** Waits after the shuffle. */
  public static final class Sum extends IntSumReducer<IntWritable> {
    @Override
    protected void setup(Context task) throws IOException, InterruptedException {
      pass("reduce", task);
    }
  }
}
